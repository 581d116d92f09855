"""Storing the shapes that a run gives, and giving inputs fixed sizes."""

from __future__ import annotations

from collections.abc import Container, Mapping
from functools import partial

from tflite_types.errors import RewriteError
from tflite_types.format.table import NO_ITEMS
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.graph.tensor import Tensor, named
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.custom import CUSTOM, picks_detections
from tflite_types.ops.patterns.decoding import is_conversion
from tflite_types.ops.shape_rules.sizes import declared_shape, known, spelled
from tflite_types.ops.shapes.inference import Inference
from tflite_types.rewriting.context import Context

Sizes = Mapping[Tensor, tuple[int, ...]]


def store_true_shapes(context: Context) -> None:
    for tensor in correct_stored_shapes(context.model):
        context.journal.change("shapes", "stored shapes corrected", tensor.name)
    drop_misread_signatures(context)


def correct_stored_shapes(model: Model) -> list[Tensor]:
    """Correct the stored shapes that a run would not give, and return their tensors."""
    inference = Inference(model)
    fields = {tensor: inference.true_fields(tensor) for tensor in inference.correctable()}
    return [
        graph.update(tensor, **fields[tensor])
        for graph in model.subgraphs
        for tensor in filter(fields.__contains__, graph.tensors)
    ]


def drop_misread_signatures(context: Context) -> None:
    """Unmark the dynamic sizes that mislead the target, where it cannot resize them anyway."""
    model, misreads = context.model, context.target.misreads_signature
    marked = [
        (graph, tensor)
        for graph in model.subgraphs
        for tensor in graph.tensors
        if tensor.shape_signature and misreads(tensor) and graph.producer(tensor)
    ]
    if not marked or (inference := Inference(model)).needs_resizing:
        return
    for graph, tensor in marked:
        if known(inference.at_stored_size.shape(tensor)) == tensor.shape:
            graph.update(tensor, shape_signature=NO_ITEMS)
            message = f"dynamic sizes stored as fixed ones for {context.target.title}"
            context.journal.change("shapes", message, tensor.name)


def fix_shapes(context: Context, sizes: Sizes) -> None:
    """Give inputs these sizes for good, store every shape that follows, and fold what is known."""
    # Every rewrite loads this module, and few need the rules.
    from tflite_types.ops.equivalents.rules import SHAPE_FOLDS
    from tflite_types.rewriting.transforms.editor import Editor
    from tflite_types.rewriting.transforms.resizing import resize_inputs

    model, before = context.model, Inference(context.model)
    old = {tensor: before.at_stored_size.shape(tensor) for tensor in model.tensors()}
    faulty = set(before.at_any_size.misfits)
    places = {}
    for number, graph in enumerate(model.entry_subgraphs()):
        for position, tensor in enumerate(graph.inputs):
            if tensor in sizes and declared_shape(tensor) != sizes[tensor]:
                places[number, position] = sizes[tensor]
                context.journal.change(
                    "shape", f"inputs fixed at {spelled(sizes[tensor])}", tensor.name
                )
    corrected, problems = model.edit_boundary(partial(resize_inputs, sizes=places))
    for op, summary in corrected.items():
        context.journal.change("shape", summary, op.label)
    for problem in problems[:1]:
        advice = "Export the model at that size, or keep the size that it has."
        context.refuse_for_quality(f"at that size, {problem}. {advice}")
    after = Inference(model)
    _require_fit(after, faulty)
    _mind_opaque_operators(context, after, old)
    _restate_all(context, after)
    editor = Editor(context)
    editor.apply_everywhere(SHAPE_FOLDS, "fold")
    editor.finish()


def update_rows_in_place(context: Context) -> None:
    """Let loops write each step's result into its row, so that no shape in them changes."""
    from tflite_types.ops.equivalents.rules import FOR_LOOPS
    from tflite_types.rewriting.transforms.editor import Editor

    editor = Editor(context)
    editor.apply_everywhere(FOR_LOOPS, "replace")
    editor.finish()
    store_true_shapes(context)


def _require_fit(inference: Inference, faulty: Container[Operator]) -> None:
    stored = inference.at_stored_size
    shapes = inference.at_any_size if inference.needs_resizing else stored
    for number, i, op in inference.model.positions():
        emptied = [t for t in op.outputs if t.size and 0 in (shapes.shape(t) or ())]
        if op in shapes.misfits and op not in faulty:
            reason = shapes.misfits[op]
        elif emptied and any(tensor.is_real for tensor in emptied):
            reason = f"its result would be empty, {spelled(shapes.shape(emptied[0]) or ())}"
        else:
            continue
        raise RewriteError(
            f"at that size, subgraph {number}, operator {i} ({op.name}, which writes "
            f"{op.label!r}) cannot run: {reason}{_constants_of(op, inference.model)}"
        )


def _constants_of(op: Operator, model: Model) -> str:
    """What may hold an operator to the old size, and the next step."""
    fixed = [named(tensor) for tensor in op.inputs if tensor and tensor.constant]
    said = [f"It reads the constant {name}" for name in fixed[-1:]]
    for anchors in filter(None, (x.input(2) for x in model.operators() if picks_detections(x))):
        said.append(f"The anchors in {named(anchors)} are for one picture of the old size")
    said.append("Export the model at that size, or cut it before that operator.")
    return ". ".join(["", *said])


def _mind_opaque_operators(
    context: Context, after: Inference, old: Mapping[Tensor, object]
) -> None:
    """What a custom operator gives for other sizes, only its own kernel knows."""
    for graph, op in ((g, op) for g in context.model.subgraphs for op in g.operators):
        inputs = filter(None, op.inputs if op_def(op) is CUSTOM else ())
        if not (changed := [t for t in inputs if after.at_stored_size.shape(t) != old[t]]):
            continue
        problem = (
            f"the shape of {named(changed[0])} changes, and the custom operator {op.name} reads it"
        )
        if not context.target.computes_shapes:
            raise RewriteError(
                f"{problem}. {context.target.title} would need the new shapes of its outputs, "
                "which the file does not tell. Cut the model before it."
            )
        if reader := _relying_on_shapes(graph, op, after):
            context.refuse_for_quality(
                f"{problem}. The file does not tell the new shapes of its outputs, on which "
                f"{reader.name} depends. Export the model at the new size, or cut it before that."
            )
        else:
            context.journal.warn(
                f"{problem[0].upper()}{problem[1:]}; its outputs keep their stored shapes."
            )


def _relying_on_shapes(graph: Subgraph, custom: Operator, after: Inference) -> Operator | None:
    """The first operator that depends on the stale shapes of a custom operator's results."""
    stale = {t for t in custom.outputs if known(after.at_any_size.shape(t)) is not None}
    for op in graph.operators:
        if not stale.isdisjoint(op.inputs):
            if not (op_def(op).elementwise or is_conversion(op)):
                return op
            stale.update(op.outputs)
    return None


def _restate_all(context: Context, inference: Inference) -> None:
    model = context.model
    called = model.called_subgraphs()
    fields = {
        graph: [
            (tensor, inference.true_fields(tensor))
            for tensor in [*(graph.inputs if graph in called else ()), *_builtin_results(graph)]
        ]
        for graph in model.subgraphs
    }
    for graph, changes in fields.items():
        for tensor, true in changes:
            if true and _says_otherwise(tensor, true["shape"], true["shape_signature"]):
                graph.update(tensor, **true)
                context.journal.change("shapes", "shapes stored", tensor.name)


def _builtin_results(graph: Subgraph) -> list[Tensor]:
    return [tensor for op in graph.operators if op_def(op) is not CUSTOM for tensor in op.outputs]


def _says_otherwise(tensor: Tensor, shape: tuple[int, ...], marked: tuple[int, ...]) -> bool:
    return (tensor.shape, tuple(tensor.shape_signature or tensor.shape)) != (shape, marked or shape)
