"""Holds what `requirements`, `check` and the report say of a calibration to the written model."""

from collections import Counter

import tflite_types as tt
from tests import judges
from tests.rewriting import decoding

CONVERSIONS = {"QUANTIZE", "DEQUANTIZE", "CAST"}
FLOAT_TYPES = {"FLOAT16", "BFLOAT16", "FLOAT32", "FLOAT64"}

NEVER_FLOAT = {"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"}
"""Operators that calibration must quantize outside loops, whatever `requirements` says."""


def faults(case, mode, written, report):
    with tt.load(case.path) as model:
        predicted = tt.requirements(model, mode, target=case.target)
    tree = judges.read(written)
    with tt.load(written) as result:
        runs = tt.check(result, target=case.target).ok
        claims = {
            "the report": report.complete,
            "requirements": predicted.ok,
            "check": tt.check(result, target=case.target, require="integer").ok,
        }
    found = blocker_faults(predicted.blockers, tree) + completeness_faults(claims, tree)
    if not runs:
        found.append("check: the result has errors")
    if not report.complete and not report.skipped:
        found.append("report: it is incomplete, but gives no reason")
    return found


def blocker_faults(blockers, tree):
    """The operators left in float are the blockers that `requirements` names."""
    predicted = Counter()
    for blocker in blockers:
        if blocker.operator not in CONVERSIONS:
            predicted[blocker.operator] += blocker.count
    left = float_operators(tree)
    if left != predicted:
        return [f"blockers: {dict(predicted)} were predicted, but {dict(left)} stay float"]
    return [f"blockers: {kind} stays float" for kind in NEVER_FLOAT & set(left)]


def completeness_faults(claims, tree):
    """Each claim says whether the model is all integer."""
    integer = not any(holds_floats(t) for graph in tree.subgraphs for t in graph.tensors)
    wrong = [who for who, claim in claims.items() if claim != integer]
    return [f"completeness: {who} says {not integer}, but it is {integer}" for who in wrong]


def holds_floats(tensor):
    return judges.TYPE_NAMES[tensor.type] in FLOAT_TYPES


def initializing_subgraphs(tree):
    operators = [op for graph in tree.subgraphs for op in graph.operators or []]
    calls = [op for op in operators if decoding.kind_of(tree, op) == "CALL_ONCE"]
    return [op.builtinOptions.initSubgraphIndex for op in calls]


def float_operators(tree):
    """How many of each kind compute in float. A loop or branch stands for what is inside it."""
    found = Counter()
    for number in {*decoding.entry_subgraphs(tree), *initializing_subgraphs(tree)}:
        graph = tree.subgraphs[number]
        for op in graph.operators or []:
            operands = [graph.tensors[i] for i in (*op.inputs, *op.outputs) if i >= 0]
            kind = decoding.kind_of(tree, op)
            if kind not in CONVERSIONS and any(map(holds_floats, operands)):
                found[kind] += 1
    return found
