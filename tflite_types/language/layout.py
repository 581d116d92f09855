"""Recognizing a language model by its signatures, and what each of their tensors is for.

The names are those that LiteRT-LM looks for.
"""

from __future__ import annotations

import enum
import re
from collections.abc import Iterator
from typing import NamedTuple

from tflite_types.dtypes.table import TensorType, label
from tflite_types.graph.model import Model, Signature
from tflite_types.graph.tensor import Tensor
from tflite_types.io.containers.base import Contained
from tflite_types.text import short, some

PREFILL, DECODE = "prefill", "decode"
"""How the keys of the signatures begin."""

MAIN_MEMBER = "tf_lite_prefill_decode"


class Part(enum.Enum):
    """What an input or an output is for, with a pattern for its name."""

    TOKENS = "tokens|token_ids"
    EMBEDDINGS = "embeddings"
    LAYER_EMBEDDINGS = "per_layer_embeddings"
    POSITIONS = "input_pos|positions"
    MASK = "mask|attn_mask"
    SPAN = "param_tensor"
    """The first position that a call writes to the cache, and twice the one after its last."""
    CACHE = r"(kv_cache|k_cache|v_cache)_.*"
    LORA = r"lora_.*|.*_w_prime_(left|right)_\d+"
    LOGITS = "logits"


EMBEDDERS = {
    Part.EMBEDDINGS: "tf_lite_embedder",
    Part.LAYER_EMBEDDINGS: "tf_lite_per_layer_embedder",
}
"""The members of a container that compute these inputs from a token."""

_T = TensorType
_FLOATS = _T.FLOAT32, _T.FLOAT16
_HOST_TYPES = {
    **dict.fromkeys([Part.TOKENS, Part.POSITIONS, Part.SPAN], (_T.INT32,)),
    **dict.fromkeys(EMBEDDERS, (_T.FLOAT32,)),
    Part.MASK: (*_FLOATS, _T.BOOL),
    Part.LOGITS: _FLOATS,
}
"""The types in which LiteRT-LM can write or read each part."""


def part_of(name: str) -> Part | None:
    return next((part for part in Part if re.fullmatch(part.value, name)), None)


def find(pairs: list[tuple[str, Tensor]], part: Part) -> Tensor | None:
    return next((tensor for name, tensor in pairs if re.fullmatch(part.value, name)), None)


class Layout(NamedTuple):
    """A model that reads a prompt with a prefill signature, then a token at a time with decode."""

    prefills: list[Signature]
    decode: Signature
    logits: Tensor

    @property
    def signatures(self) -> list[Signature]:
        return [*self.prefills, self.decode]

    def parts(self) -> Iterator[tuple[Part | None, str, Tensor]]:
        """Every input and output, with its name in its signature."""
        for signature in self.signatures:
            for name, tensor in signature.inputs + signature.outputs:
                yield part_of(name), name, tensor

    @property
    def host_tensors(self) -> set[Tensor]:
        """The inputs and outputs that LiteRT-LM computes with, so that none can be quantized."""
        return {tensor for part, _, tensor in self.parts() if part in _HOST_TYPES}

    @property
    def caches(self) -> dict[Tensor, str]:
        """Tensors of one name are one piece of memory, which each call hands to the next."""
        return {tensor: name for part, name, tensor in self.parts() if part is Part.CACHE}


def layout_of(model: Model) -> Layout | None:
    prefills = [s for s in model.signatures if s.key.startswith(PREFILL)]
    decodes = [s for s in model.signatures if s.key.startswith(DECODE)]
    decode = min(decodes, key=lambda signature: len(signature.key), default=None)
    logits = find(decode.outputs, Part.LOGITS) if decode else None
    return Layout(prefills, decode, logits) if prefills and decode and logits else None


def caches_of(model: Model) -> dict[Tensor, str]:
    return layout.caches if (layout := layout_of(model)) else {}


def _member_names(model: Model) -> list[str]:
    """A .task file has the names of a .litertlm file in capitals."""
    items = model.source.container.items if isinstance(model.source, Contained) else ()
    return [item.name.lower() for item in items]


def member_beside(model: Model, name: str) -> Contained | None:
    """Another item of the model's container. Hold its storage while reading it."""
    if isinstance(model.source, Contained) and name in (names := _member_names(model)):
        return model.source.container.open(names.index(name))
    return None


def is_embedder(model: Model) -> bool:
    """Whether it holds the table of a language model in the same container."""
    if isinstance(model.source, Contained) and MAIN_MEMBER in (names := _member_names(model)):
        return names[model.source.index] in EMBEDDERS.values()
    return False


def updates_its_caches(layout: Layout) -> bool:
    """A model for an NPU gives only the new rows, and has other models do the rest."""
    return bool(layout.caches) and all(
        {name for name, _ in s.inputs if part_of(name) is Part.CACHE}
        == {name for name, _ in s.outputs if part_of(name) is Part.CACHE}
        for s in layout.signatures
    )


def faults(layout: Layout) -> Iterator[tuple[Tensor, str]]:
    """The inputs and outputs that LiteRT-LM would refuse or misread."""
    firsts: dict[str, Tensor] = {}
    for part, name, tensor in layout.parts() if updates_its_caches(layout) else ():
        if part in _HOST_TYPES and tensor.type not in _HOST_TYPES[part]:
            taken = " or ".join(map(label, _HOST_TYPES[part]))
            yield tensor, f"LiteRT-LM takes {name!r} only as {taken}, not {label(tensor.type)}"
        elif part is Part.CACHE:
            first = firsts.setdefault(name, tensor)
            if (first.type, first.quantization) != (tensor.type, tensor.quantization):
                yield (
                    tensor,
                    (
                        f"the cache {short(name)!r} is handed from call to call as it is, "
                        "but has another type or scale here"
                    ),
                )


def why_not_drivable(model: Model, layout: Layout) -> str | None:
    """Why we cannot make the inputs of this model from tokens, if we cannot."""
    if not updates_its_caches(layout):
        return "it does not update a cache of its own, as in an export for an NPU"
    for signature in layout.signatures:
        key, parts = short(signature.key), {name: part_of(name) for name, _ in signature.inputs}
        if unknown := [name for name, part in parts.items() if part in (None, Part.LOGITS)]:
            return f"we do not know what {key!r} takes as {some(unknown)}"
        positions = find(signature.inputs, Part.POSITIONS)
        if not positions or {Part.TOKENS, Part.EMBEDDINGS}.isdisjoint(parts.values()):
            return f"{key!r} does not take both tokens and their positions"
        for part, member in EMBEDDERS.items():
            if part in parts.values() and member not in _member_names(model):
                return f"it takes embeddings, and did not come in a file with a {member}"
    return None


def is_drivable(model: Model) -> bool:
    return (layout := layout_of(model)) is not None and why_not_drivable(model, layout) is None
