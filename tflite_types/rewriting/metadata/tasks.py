"""The types that MediaPipe Tasks takes, for a model whose metadata is meant for it."""

from __future__ import annotations

from collections.abc import Iterator

from tflite_types.advice import option
from tflite_types.dtypes.table import TensorType, label
from tflite_types.format._generated import metadata as md
from tflite_types.graph.model import Model
from tflite_types.graph.tensor import Tensor, named
from tflite_types.metadata.description import described_tensors, properties
from tflite_types.metadata.hosts import lacks_normalization
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.metadata.pixels import described_pixels, suits_bytes

_T = TensorType
_BOTH, _FLOAT = (_T.UINT8, _T.FLOAT32), (_T.FLOAT32,)
_TASKS = "MediaPipe Tasks"


def is_for_tasks(context: Context, model: Model) -> bool:
    """Whether the target has MediaPipe Tasks, and that takes the model as it is."""
    tables = described_tensors(model) if context.target.has_tasks else {}
    if not any(tensor in tables for tensor in model.inputs):
        return False
    real = [tensor for tensor in model.inputs if tensor.is_real]
    inputs_taken = all(t.type in _input_types(tables.get(t)) for t in real)
    normalized = not any(lacks_normalization(t, tables.get(t)) for t in real)
    return inputs_taken and normalized and all(t.type in _BOTH for t in _real_outputs(model))


def default_types(
    context: Context, wanted: TensorType
) -> tuple[TensorType | None, TensorType | None]:
    """The types of the inputs and of the outputs, where the operators get `wanted`.

    None leaves a side as it is.
    """
    model = context.model
    if wanted == _T.FLOAT32 or not is_for_tasks(context, model):
        return wanted, wanted
    if wanted != _T.INT8:
        return None, None
    pixels = described_pixels(context)
    raw = all(t in pixels and suits_bytes(pixels[t]) for t in model.inputs if t.is_real)
    return _T.UINT8 if raw else None, _T.UINT8 if _gives_classes(model) else None


def note_default(context: Context, side: str, tensors: list[Tensor], wanted: TensorType) -> None:
    """Say why the "inputs" or the "outputs" do not get the type of the operators."""
    settable = wanted not in (_T.BFLOAT16, _T.FLOAT64)
    reason = f"not {label(wanted)}, so that {_TASKS} still takes the model"
    reason += f"; {option(side, label(wanted))} overrules that" if settable else ""
    for tensor in (tensor for tensor in tensors if tensor.is_real):
        context.journal.skip("host-type", reason, tensor.name, partial=False)


def warn_of_tasks(context: Context, original: Model) -> None:
    """Warn if the result has a type or a batch that the user named, and MediaPipe Tasks refuses."""
    newly_described = context.target.has_tasks and not described_tensors(original)
    if newly_described or is_for_tasks(context, original):
        known = set() if newly_described else set(_objections(original))
        for objection in (text for text in _objections(context.model) if text not in known):
            context.journal.warn(objection)


def _objections(model: Model) -> Iterator[str]:
    tables = described_tensors(model)
    if not any(_input_types(tables.get(tensor)) for tensor in model.inputs) and not _gives_classes(
        model
    ):
        return
    for tensor in (tensor for tensor in model.inputs if tensor.is_real):
        taken = _input_types(tables.get(tensor))
        if taken and tensor.type not in taken:
            yield _wrong_type(f"{_TASKS} takes the input {named(tensor)}", tensor, taken)
        elif properties(tables.get(tensor), md.ImageProperties) and tensor.shape[:1] != (1,):
            yield f"{_TASKS} takes one picture at a time, and {named(tensor)} holds several."
    who, taken = f"Some of {_TASKS}, such as FaceDetector, take", _FLOAT
    if _gives_classes(model):
        who, taken = f"The classifiers of {_TASKS} take", _BOTH
    for tensor in [tensor for tensor in _real_outputs(model) if tensor.type not in taken][:1]:
        yield _wrong_type(f"{who} the output {named(tensor)}", tensor, taken)


def _wrong_type(what: str, tensor: Tensor, taken: tuple[TensorType, ...]) -> str:
    advice = f" A rewrite with {option('io', label(taken[0]))} gives that."
    return f"{what} only as {' or '.join(map(label, taken))}, not {label(tensor.type)}." + advice


def _input_types(table: md.TensorMetadata | None) -> tuple[TensorType, ...]:
    """Audio tasks load a model for float16 too, and then fail on the first clip."""
    if properties(table, md.ImageProperties):
        return _BOTH
    return _FLOAT if properties(table, md.AudioProperties) else ()


def _real_outputs(model: Model) -> list[Tensor]:
    """Text classifiers also take float64 scores, which no default changes."""
    return [t for t in model.outputs if t.is_real and t.type != _T.FLOAT64]


def _gives_classes(model: Model) -> bool:
    """Whether its one output has a score for each label. Several would have to be all uint8."""
    table = described_tensors(model).get(model.outputs[0]) if len(model.outputs) == 1 else None
    files = table.associated_files if table else ()
    return any(file.type == md.AssociatedFileType.TENSOR_AXIS_LABELS for file in files)
