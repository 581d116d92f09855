import tflite_types as tt
from tests import judges
from tflite_types.rewriting.effort import Effort


def rewritten(model, *passes, verify=False, **options):
    """The bytes of a model that is rewritten just as asked, and the report."""
    with tt.load(model) as loaded:
        result, report = tt.rewrite(loaded, *passes, verify=verify, **options)
        with result:
            return tt.to_bytes(result), report


def by_default(model, *passes, **options):
    """The same as a user gets it: judged, and rescued or refused if need be."""
    return rewritten(model, *passes, **{"verify": None} | options)


def sqnr_between(before, after, inputs=None, engine="builtin"):
    inputs = judges.random_inputs(before) if inputs is None else inputs
    return judges.sqnr(judges.run(before, inputs), judges.run(after, inputs, engine))


def tensor_types(model):
    tree = judges.read(model)
    return {judges.TYPE_NAMES[t.type] for graph in tree.subgraphs for t in graph.tensors}


def boundary_types(model):
    return [[judges.TYPE_NAMES[t.type] for t in side] for side in judges.boundary(model)]


def assert_no_orphans(model):
    tree = judges.read(model)
    operators = [op for graph in tree.subgraphs for op in graph.operators]
    assert {op.opcodeIndex for op in operators} == set(range(len(tree.operatorCodes)))
    buffers = {0, *(entry.buffer for entry in tree.metadata or [])}
    buffers.update(() if tree.metadataBuffer is None else tree.metadataBuffer)
    for graph in tree.subgraphs:
        used = {*graph.inputs, *graph.outputs}.union(
            *([*op.inputs, *op.outputs] for op in graph.operators)
        )
        assert used - {-1} == set(range(len(graph.tensors)))
        buffers.update(tensor.buffer for tensor in graph.tensors)
    assert buffers == set(range(len(tree.buffers)))


def without(*refinements):
    """The normal effort, but for some refinements."""
    return Effort(stages=[stage for stage in Effort().stages if not {*stage} & {*refinements}])
