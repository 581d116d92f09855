"""Branches, loops, calls, variables and hash tables."""

from __future__ import annotations

from tflite_types.format._generated import tflite as fb
from tflite_types.ops.definition import (
    Call,
    OpDef,
)

IF = OpDef(
    "IF", "cond:other args*", "results*", fb.IfOptions, pure=False, call=Call(first_argument=1)
)
WHILE = OpDef("WHILE", "input*", "output*", fb.WhileOptions, pure=False, call=Call(tests=1))
CALL_ONCE = OpDef(
    "CALL_ONCE", options=fb.CallOnceOptions, pure=False, call=Call(first_argument=None)
)
CALL = OpDef("CALL", options=fb.CallOptions, pure=False)
STABLEHLO_COMPOSITE = OpDef(
    "STABLEHLO_COMPOSITE",
    "inputs*",
    "outputs*",
    fb.StableHLOCompositeOptions,
    pure=False,
    call=Call(inlines=True),
)
STABLEHLO_CASE = OpDef(
    "STABLEHLO_CASE",
    "index:other inputs*",
    "outputs*",
    fb.StablehloCaseOptions,
    pure=False,
    call=Call(first_argument=1),
)
VAR_HANDLE = OpDef("VAR_HANDLE", "", "resource_handle:other", fb.VarHandleOptions, pure=False)
READ_VARIABLE = OpDef(
    "READ_VARIABLE",
    "resource_id:other",
    "result",
    fb.ReadVariableOptions,
    pure=False,
    accesses_variable=True,
)
ASSIGN_VARIABLE = OpDef(
    "ASSIGN_VARIABLE",
    "resource_id:other value",
    "",
    fb.AssignVariableOptions,
    pure=False,
    accesses_variable=True,
)
HASHTABLE = OpDef("HASHTABLE", "", "out:other", fb.HashtableOptions, pure=False)
HASHTABLE_FIND = OpDef(
    "HASHTABLE_FIND",
    "hash_table:other keys default_value",
    "out",
    fb.HashtableFindOptions,
    pure=False,
    fixed_types=True,
)
HASHTABLE_IMPORT = OpDef(
    "HASHTABLE_IMPORT",
    "hash_table:other keys values",
    "",
    fb.HashtableImportOptions,
    pure=False,
    fixed_types=True,
)
HASHTABLE_SIZE = OpDef(
    "HASHTABLE_SIZE",
    "hash_table:other",
    "out:other",
    fb.HashtableSizeOptions,
    pure=False,
    fixed_types=True,
)
