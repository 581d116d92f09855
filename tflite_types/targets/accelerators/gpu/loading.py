"""What keeps a model from loading with the GPU accelerator, wherever its operators would run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from tflite_types.advice import FIXED_SHAPE, FLOAT_ACTIVATIONS, Remedy
from tflite_types.dtypes.table import TensorType
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor, named
from tflite_types.ops.definition import defined, op_def
from tflite_types.ops.families.conversion import CAST, QUANTIZE
from tflite_types.targets.base.site import Site
from tflite_types.targets.base.verdicts import Fault, Outcome

_FIRST, _SECOND = (0,), (1,)
_SIZING_INPUTS = {
    **dict.fromkeys(("FILL", "SPLIT", "RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"), _FIRST),
    **dict.fromkeys(("TRANSPOSE_CONV", "CONV_3D_TRANSPOSE"), _FIRST),
    **dict.fromkeys(("RESHAPE", "EXPAND_DIMS", "TRANSPOSE", "TILE", "BROADCAST_TO"), _SECOND),
    **dict.fromkeys(("PAD", "PADV2", "MIRROR_PAD", "DILATE", "RFFT2D", "SEGMENT_SUM"), _SECOND),
    **dict.fromkeys(("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "SPARSE_TO_DENSE"), _SECOND),
    **dict.fromkeys(("MEAN", "SUM", "ARG_MAX", "ARG_MIN", "TOPK_V2", "ONE_HOT"), _SECOND),
    **{f"REDUCE_{kind}": _SECOND for kind in ("MAX", "MIN", "PROD", "ANY", "ALL")},
    **{f"UNSORTED_SEGMENT_{kind}": (1, 2) for kind in ("SUM", "PROD", "MAX", "MIN")},
    **dict.fromkeys(("SLICE", "SPLIT_V", "SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND"), (1, 2)),
    **dict.fromkeys(("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "SCATTER_ND"), (2,)),
    "STRIDED_SLICE": (1, 2, 3),
    "RANGE": (0, 1, 2),
    "MULTINOMIAL": (0, 1),
    "WHERE": _FIRST,
}
"""By operator, the inputs whose values the size of its output depends on."""

_SIZED_BY_CONSTANTS_ONLY = ("TRANSPOSE_CONV", "DILATE")
_SIZED_BY_FIXED_INPUTS_ONLY = ("SLICE", "TOPK_V2")
_NEVER_SIZED = ("UNIQUE", "HASHTABLE", "SKIP_GRAM", "EMBEDDING_LOOKUP_SPARSE")
_READING_SHAPES = ("SHAPE", "RANK")
_FOLDED = (
    *("BROADCAST_ARGS", "CONCATENATION", "GATHER", "MUL", "RANGE", "REDUCE_PROD"),
    *("RESHAPE", "STRIDED_SLICE", "TILE"),
)
"""LiteRT computes these while it loads a model, if their inputs are known by then."""

_UNKNOWN_TO_LOADER = (defined("STABLEHLO_SHIFT_LEFT"), defined("STABLEHLO_CASE"))

_REFUSED = "LiteRT refuses such a model with the GPU accelerator"


def faults(op: Operator, site: Site) -> Iterator[Fault]:
    if op.intermediates or any(tensor and tensor.is_variable for tensor in op.inputs):
        message = (
            f"{op.name} has variable or intermediate tensors, which CompiledModel refuses; "
            "export the model with the layer unrolled, or run it on the CPU with Interpreter"
        )
        yield Fault("compiler", message)
    if op_def(op) in _UNKNOWN_TO_LOADER:
        yield Fault("no-operator", f"CompiledModel, which drives the GPU, has no {op.name}")
    yield from _unsized(op, site)
    if site.once(_is_entry):
        yield from _boundary_faults(op, site)
    elif op_def(op) is QUANTIZE and any(t.type == TensorType.INT16 for t in op.outputs):
        message = "QUANTIZE to int16 in a branch or a loop crashes the GPU accelerator"
        yield Fault("no-kernel", message, remedy=FLOAT_ACTIVATIONS)


def _is_entry(site: Site) -> bool:
    return site.graph in site.model.entry_subgraphs()


def known_at_load(site: Site) -> set[Tensor]:
    """The tensors other than constants whose values LiteRT has before it runs a model."""
    known: set[Tensor] = set()
    for op in site.graph.operators:
        _note_if_known(op, known)
    return known


def casts_folded_int64(op: Operator, site: Site) -> bool:
    """The accelerator overlooks the type of a tensor that is known at load, and so takes this."""
    source = op.input(0)
    if op_def(op) is not CAST or source is None or source.type != TensorType.INT64:
        return False
    return source in site.once(known_at_load) and all(t.type != source.type for t in op.outputs)


def _note_if_known(op: Operator, known: set[Tensor]) -> None:
    kind = op.code.kind
    folded = kind in _FOLDED and all(t.constant or t in known for t in op.inputs if t)
    if folded or kind in _READING_SHAPES:
        known.update(op.outputs)


def _unsized(op: Operator, site: Site) -> Iterator[Fault]:
    """The accelerator needs the size of every tensor beforehand, even of those on the CPU."""
    kind, known = op.code.kind, site.once(known_at_load)
    _note_if_known(op, known)  # It may be one that a rewrite only considers.
    if kind in _NEVER_SIZED or any(t.type == TensorType.STRING for t in op.outputs):
        message = f"the size of what {op.name} gives is open until it runs; {_REFUSED}"
        yield Fault("dynamic-shape", message)
        return
    if kind == "SLICE" and all(_has_fixed_shape(tensor) for tensor in op.outputs):
        return
    if kind in _SIZED_BY_FIXED_INPUTS_ONLY and any(
        -1 in t.shape_signature for t in op.operands()[:1]
    ):
        message = f"{op.name} of a tensor with a dynamic dimension has an open size; {_REFUSED}"
        yield Fault("dynamic-shape", message, remedy=FIXED_SHAPE)
        return
    if kind == "READ_VARIABLE" and not all(tensor.shape for tensor in op.outputs):
        yield Fault("dynamic-shape", f"a variable without axes has an open size; {_REFUSED}")
    for tensor in filter(None, map(op.input, _SIZING_INPUTS.get(kind, ()))):
        if tensor.constant or (tensor in known and kind not in _SIZED_BY_CONSTANTS_ONLY):
            continue
        message = f"the size of what {op.name} gives depends on {named(tensor)}; {_REFUSED}"
        yield Fault("dynamic-shape", message, remedy=_sizing_remedy(tensor, site))
        return


def _has_fixed_shape(tensor: Tensor) -> bool:
    return bool(tensor.shape) and -1 not in tensor.shape_signature


def _sizing_remedy(tensor: Tensor, site: Site) -> Remedy | None:
    inference = site.inference
    follows_from_sizes = inference.at_stored_size.values(tensor) is not None
    return FIXED_SHAPE if follows_from_sizes and inference.dynamic_inputs else None


def _boundary_faults(op: Operator, site: Site) -> Iterator[Fault]:
    unfilled = site.once(_outputs_that_are_inputs)
    for tensor in op.inputs:
        if tensor in unfilled:
            message = f"{named(tensor)} is an input and an output, which CompiledModel leaves unset"
            yield Fault("compiler", message, Outcome.WRONG)
    if op is site.graph.operators[0] and not _signatures_are_whole(site):
        message = "a signature does not name each input and output, so CompiledModel refuses it"
        yield Fault("signature", message)
    namesakes = site.once(_namesakes)
    for tensor in op.operands() if namesakes else ():
        if tensor in namesakes:
            message = (
                f"several inputs or outputs are named {tensor.name!r}, and without a signature "
                "CompiledModel finds them by name; give each a name of its own"
            )
            yield Fault("signature", message, Outcome.WRONG)


def _signatures_are_whole(site: Site) -> bool:
    counts = len(site.graph.inputs), len(site.graph.outputs)
    own = [signature for signature in site.model.signatures if signature.subgraph is site.graph]
    return all((len(signature.inputs), len(signature.outputs)) == counts for signature in own)


def _outputs_that_are_inputs(site: Site) -> set[Tensor]:
    return site.outputs.intersection(site.graph.inputs)


def _namesakes(site: Site) -> set[Tensor]:
    if site.model.signatures:
        return set()
    found: set[Tensor] = set()
    for side in (set(site.graph.inputs), site.outputs):
        counts = Counter(tensor.name for tensor in side)
        found.update(tensor for tensor in side if counts[tensor.name] > 1)
    return found
