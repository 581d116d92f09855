"""From the options of the `rewrite` command to passes, in the order that makes them combine."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from tflite_types.advice import Step, option
from tflite_types.dtypes.ir import TypeSpec, element_type
from tflite_types.dtypes.table import TensorType
from tflite_types.errors import UsageError
from tflite_types.graph.model import Model
from tflite_types.rewriting.passes.base import Pass
from tflite_types.rewriting.passes.by_name import pass_for
from tflite_types.rewriting.selection import Patterns


@dataclass(frozen=True, kw_only=True)
class Options:
    """The fields are the command's flags, and mean what the passes' arguments do."""

    weights: TypeSpec | None = None
    weight_only: bool = False
    per_tensor: bool = False
    block_size: int | None = None
    min_elements: int | None = None
    cast: Sequence[tuple[TypeSpec, TypeSpec]] = ()
    keep_io: bool = False
    activations: TypeSpec | None = None
    calibration: Any = field(default=None, repr=False)
    min_sqnr: float | None = None
    io: TypeSpec | None = None
    inputs: TypeSpec | None = None
    outputs: TypeSpec | None = None
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    only: Patterns = None
    skip: Patterns = None
    fix: bool = False
    metadata_from: Model | None = None
    shapes: Sequence[Any] = ()
    input_tensors: Sequence[str | int] = ()
    output_tensors: Sequence[str | int] = ()
    simplify: bool = False
    channels_last: bool = False
    overrides: Mapping[str, TypeSpec] = field(default_factory=dict)
    """Those of `--weights` that have the form SELECTOR=TYPE."""
    operator_options: Sequence[tuple[str, str]] = ()
    strip: bool = False
    plan_memory: bool = False
    pixels: Any = None
    """As for `rewrite`, which needs it too."""

    def passes(self) -> list[Pass]:
        """Raises UsageError for an option that lacks the one that it goes with."""
        self._refuse_idle_options()
        return list(map(pass_for, chain(self._reshaping(), self._retyping(), self._finishing())))

    def without_samples(self) -> Options:
        """For a model beside the one that the samples are for. It keeps its float activations."""
        bare = replace(self, calibration=None, min_sqnr=None)
        if not self._calibrates:
            return bare
        sides: dict[str, Any] = dict.fromkeys(("io", "inputs", "outputs")) | {"keep_io": False}
        return replace(bare, activations=None, weights=self.weights or "int8", ranges={}, **sides)

    def _given(self, *names: str) -> bool:
        values = [getattr(self, name) for name in names]
        return any(
            len(value) if isinstance(value, str | list | tuple | Mapping) else value is not False
            for value in values
            if value is not None
        )

    def _refuse_idle_options(self) -> None:
        for name, company in _COMPANY.items():
            with_activations = self._calibrates and name in ("per_tensor", "min_elements")
            if self._given(name) and not (self._given(*company) or with_activations):
                named = [option(other) for other in company if other != "overrides"]
                raise UsageError(f"{option(name)} goes with {' or '.join(named)}")
        for name in ("weight_only", "block_size"):
            if self._given(name) and self._calibrates:
                raise UsageError(
                    f"{option(name)} goes with {option('weights')}, without integer activations"
                )

    @property
    def _calibrates(self) -> bool:
        """Whether the activations become integers, so that the weights go with them."""
        if self.activations is None or not self._given("activations"):
            return False
        if element_type(self.activations).tensor_type != TensorType.FLOAT32:
            return True
        return self._given("calibration") and not self._given(*_WEIGHTS)  # The pass refuses that.

    @property
    def _sides(self) -> dict[str, TypeSpec | None]:
        sides = {"inputs": self.inputs, "outputs": self.outputs}
        return {side: self.io if spec is None else spec for side, spec in sides.items()}

    @property
    def _boundary_first(self) -> bool:
        """Ranges apply before dequantizing, while the other boundary tensors still have theirs."""
        return self._given("ranges") and self._given("activations") and not self._calibrates

    @property
    def _bytes_last(self) -> bool:
        """No scale gives each colour its own normalization, so the input stays float until then."""
        inputs = self._sides["inputs"]
        by_colour = isinstance(self.pixels, str) and self.pixels.lower() == "imagenet"
        return (
            by_colour
            and inputs is not None
            and element_type(inputs).tensor_type == TensorType.UINT8
        )

    @property
    def _boundary_last(self) -> bool:
        """Whether the boundary needs an `IO` pass at the end. `Activations` can often set it."""
        sides = [self._given(name) for name in ("io", "inputs", "outputs")]
        late_ranges = self._given("ranges") and not self._boundary_first
        needs_own_pass = (
            late_ranges or self.cast or self._bytes_last or all(sides)
        )  # `IO` warns of all three.
        return any(sides) and bool(needs_own_pass or not self._given("activations"))

    def _reshaping(self) -> Iterator[Step]:
        yield from (Step("Option", *pair) for pair in self.operator_options)
        if self.input_tensors or self.output_tensors:
            yield Step("Cut", input_tensors=self.input_tensors, output_tensors=self.output_tensors)
        if self.shapes:
            yield Step("Shape", *self.shapes)
        if self.simplify or self.channels_last:
            yield Step("Simplify", channels_last=self.channels_last)

    def _retyping(self) -> Iterator[Step]:
        if self._given("activations"):
            yield from self._activations()
        for pair in self.cast or ():
            yield Step("Cast", *pair, keep_io=self.keep_io, only=self.only, skip=self.skip)
        if self._given(*_WEIGHTS) and not self._calibrates:
            yield self._weights()
        if self._boundary_last:
            yield Step("IO", self.io, inputs=self.inputs, outputs=self.outputs, ranges=self.ranges)

    def _finishing(self) -> Iterator[Step]:
        if self.fix:
            yield Step("Fix", keep_io=self.keep_io)
        if self.metadata_from is not None:
            yield Step("MetadataFrom", self.metadata_from)
        if self.plan_memory:
            yield Step("PlanMemory")
        if self.strip:
            yield Step("Strip")

    def _activations(self) -> list[Step]:
        more: dict[str, Any] = {"only": self.only, "skip": self.skip}
        if self._boundary_first:
            rest = None if self.keep_io else "float32"
            sides = {side: rest if spec is None else spec for side, spec in self._sides.items()}
            first = Step("IO", **sides, ranges=self.ranges)
            return [first, Step("Activations", self.activations, keep_io=True, **more)]
        if self._calibrates:
            more |= {"per_tensor": self.per_tensor, "min_sqnr": self.min_sqnr}
            more |= {"min_elements": self.min_elements or 0, "overrides": self.overrides or None}
            more |= {"calibration": self.calibration}
            more |= {} if self.weights is None else {"weights": self.weights}
        # Where other passes heed `keep_io`, it is no mistake that both sides override it here.
        overridden = self._given("cast", "fix") and all(s is not None for s in self._sides.values())
        more |= self._sides | {"keep_io": self.keep_io and not overridden}
        more |= {"inputs": "float32"} if self._bytes_last else {}
        return [Step("Activations", self.activations, **more)]

    def _weights(self) -> Step:
        names = ("weight_only", "per_tensor", "block_size", "min_elements", "only", "skip")
        given = {name: getattr(self, name) for name in names if self._given(name)}
        given |= {"calibration": self.calibration, "min_sqnr": self.min_sqnr}
        given |= {"overrides": self.overrides or None}
        return Step("Weights", self.weights, **given)


_WEIGHTS = ("weights", "overrides")
_RETYPING = (*_WEIGHTS, "cast", "activations")
_COMPANY = {
    "calibration": ("activations", *_WEIGHTS),
    "weight_only": _WEIGHTS,
    "block_size": _WEIGHTS,
    "min_elements": (*_WEIGHTS, "calibration"),
    "per_tensor": (*_WEIGHTS, "calibration"),
    "keep_io": ("cast", "activations", "fix"),
    "ranges": ("io", "inputs", "outputs"),
    "only": _RETYPING,
    "skip": _RETYPING,
    "min_sqnr": ("calibration",),
}
"""For each option that does nothing alone, those of which it needs one."""
