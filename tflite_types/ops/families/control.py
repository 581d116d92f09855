"""Branches, loops, calls, variables and hash tables."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial

from tflite_types.format._generated import tflite as fb
from tflite_types.graph.operator import Operator
from tflite_types.ops.definition import Call, OpDef, op_def
from tflite_types.ops.shape_rules.node import fixed, like, stated

IF = OpDef(
    "IF",
    "cond:other args*",
    "results*",
    fb.IfOptions,
    call=Call(first_argument=1, choose=lambda condition, _: int(not condition.all())),
)
WHILE = OpDef("WHILE", "input*", "output*", fb.WhileOptions, call=Call(tests=1))
CALL_ONCE = OpDef("CALL_ONCE", options=fb.CallOnceOptions, call=Call(first_argument=None))
CALL = OpDef("CALL", options=fb.CallOptions, pure=False, shape=stated)
STABLEHLO_COMPOSITE = OpDef(
    "STABLEHLO_COMPOSITE",
    "inputs*",
    "outputs*",
    fb.StableHLOCompositeOptions,
    call=Call(inlines=True),
)
STABLEHLO_CASE = OpDef(
    "STABLEHLO_CASE",
    "index:other inputs*",
    "outputs*",
    fb.StablehloCaseOptions,
    call=Call(first_argument=1, choose=lambda i, count: i.item() if 0 <= i < count else count - 1),
)
VAR_HANDLE = OpDef(
    "VAR_HANDLE", "", "resource_handle:other", fb.VarHandleOptions, pure=False, shape=stated
)
READ_VARIABLE = OpDef(
    "READ_VARIABLE", "resource_id:other", "result", fb.ReadVariableOptions, accesses_variable=True
)
ASSIGN_VARIABLE = OpDef(
    "ASSIGN_VARIABLE",
    "resource_id:other value",
    "",
    fb.AssignVariableOptions,
    accesses_variable=True,
)

_on_table = partial(OpDef, pure=False, fixed_types=True)

HASHTABLE = OpDef("HASHTABLE", "", "out:other", fb.HashtableOptions, pure=False, shape=fixed(1))
HASHTABLE_FIND = _on_table(
    "HASHTABLE_FIND",
    "hash_table:other keys default_value",
    "out",
    fb.HashtableFindOptions,
    shape=like(1),
)
HASHTABLE_IMPORT = _on_table(
    "HASHTABLE_IMPORT", "hash_table:other keys values", "", fb.HashtableImportOptions, shape=stated
)
HASHTABLE_SIZE = _on_table(
    "HASHTABLE_SIZE", "hash_table:other", "out:other", fb.HashtableSizeOptions, shape=fixed(1)
)


def resource_key(op: Operator) -> Hashable | None:
    """What names the variable or hash table that an operator opens, in every subgraph."""
    definition = op_def(op)
    if definition is VAR_HANDLE:
        return op.option("container"), op.option("shared_name")
    return op.option("table_id", 0) if definition is HASHTABLE else None
