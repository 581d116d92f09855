"""Findings: their stable codes, and the grouping of repeats."""

from __future__ import annotations

from dataclasses import dataclass, field

from tflite_types.advice import (
    CALIBRATE,
    DECODED_WEIGHTS,
    DIRECT_WEIGHTS,
    FIXED_SHAPE,
    FLOAT_WEIGHTS,
    PER_TENSOR_WEIGHTS,
    Remedy,
)
from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.tensor import Tensor
from tflite_types.ops.equivalents.draft import Surroundings
from tflite_types.ops.shapes.inference import Inference
from tflite_types.ops.uninterpreted import uninterpreted
from tflite_types.targets import REFERENCE
from tflite_types.targets.base.deviations import Deviation
from tflite_types.targets.base.site import Site
from tflite_types.targets.base.verdicts import Fault, Outcome
from tflite_types.targets.replacing import Fits, Replacer
from tflite_types.targets.target import Target

CODES = {
    "buffer-size": "A constant's buffer is too short (error) or too long (warning) for its shape.",
    "buffer-zero": "Buffer 0 holds data. LiteRT ignores it; TFLite Micro uses it.",
    "buffer-empty": "An activation's buffer has a zero-length data vector.",
    "buffer-alignment": "Constants do not start on 16-byte boundaries.",
    "buffer-offset": "Data lies after the flatbuffer, as past 2 GiB. TFLite Micro misreads it.",
    "bundle-compressed": "A `.task` file has compressed members, which MediaPipe does not read.",
    "buffer-external": "Data lies in another file.",
    "shape": "A shape has a negative dimension, or its size overflows.",
    "constant-data": "Strings, sparse data or blocks are corrupt, or a variable has data.",
    "read-before-write": "A tensor is read before anything writes it.",
    "unassigned-variable": "A variable is read, and no subgraph ever gives it a value.",
    "write-conflict": "An operator writes a constant.",
    "signature": "A signature names a tensor that is not an input or output of its subgraph.",
    "control-flow": "Operands do not match the called subgraph, or subgraphs call each other.",
    "memory-plan": "OfflineMemoryAllocation does not fit the tensors, or makes live ones overlap.",
    "compressed": "Tensors are compressed for a TFLite Micro build that can decompress them.",
    "newer-schema": "The file has fields or types that this release does not know.",
    "operand-count": "An operator lacks an operand that it needs, or has too many.",
    "operand-shape": "Operands do not fit together, or the kernel does not take their shape.",
    "stale-shape": "A stored shape is wrong or missing, and the target believes the file.",
    "dynamic-shape": "A size is open until run time, and the target cannot resize tensors.",
    "option": "An option that the kernel refuses or ignores.",
    "no-operator": "The target does not have this builtin operator.",
    "custom-operator": "A custom operator that the target lacks and `--custom-op` did not name.",
    "xnnpack-only": "One of MediaPipe's operators, which only LiteRT's default delegate has.",
    "flex-operator": "A TensorFlow operator, which needs the Flex delegate.",
    "no-kernel": "The target fails or miscomputes with these operand types.",
    "hybrid": "A float operator with integer weights, in a form that the target cannot compute.",
    "legacy-uint8": "uint8 arithmetic, which TFLite Micro dropped.",
    "index-type": "The target fails or miscomputes with these index or shape types.",
    "dynamic-operand": "The kernel needs a constant where the model computes the value.",
    "decoded-output": "A decoded constant is itself an output, which XNNPACK mishandles.",
    "inexact": "The kernel is wrong for a few input values.",
    "unverified": "No probe has run this operator with these types, so there is no verdict on it.",
    "on-host": "The accelerator does not take the operator. An error with `--require accelerated`.",
    "arena": "TFLite Micro cannot plan the arena, or needs more than `--max-arena`.",
    "compiler": "The accelerator's compiler aborts on the operator, or refuses the model.",
    "unsupported-type": "The target refuses any model with a tensor of this type.",
    "sparse": "A sparse tensor goes to a kernel that reads it as dense.",
    "option-type": "An operator's options contradict the types or scales of its tensors.",
    "operator-version": "An operator version that LiteRT does not register.",
    "runtime-version": "The model needs a later release than `--runtime`, or an unknown one.",
    "scale": "A scale is zero, negative or not finite.",
    "zero-point-range": "A zero point is outside its type's range.",
    "zero-point-count": "The numbers of scales and zero points differ.",
    "quantized-dimension": "Per-axis scales do not fit their axis, or the kernel uses another.",
    "weight-zero-point": "Signed weights have a zero point other than 0.",
    "int16-zero-point": "An int16 tensor has a zero point other than 0.",
    "data-zero-point": "An int8 kernel of TFLite Micro that is right only with zero point 0.",
    "missing-bias": "A convolution has no bias.",
    "bias-type": "The bias type does not go with the activation type.",
    "bias-scale": "The bias scale is not input scale times weight scale, which kernels assume.",
    "bias-zero-point": "A bias has a zero point other than 0.",
    "same-scale": "An operator that does not rescale has operands with different parameters.",
    "fixed-output": "An output does not have the parameters that its kernel assumes.",
    "scale-ratio": "Input and output scales are too far apart for the kernel.",
    "input-scale": "An input's scale is too small or too large for the kernel's fixed point.",
    "overflow": "The kernel sums in too few bits for these weights, or for so many elements.",
    "mixed-output": "One scale serves unlike parts of an output, such as boxes and scores.",
    "cmsis-nn": "TFLite Micro's reference kernels get it right, but those for Cortex-M do not.",
    "esp-nn": "TFLite Micro's reference kernels get it right, but those for the ESP32 do not.",
    "operator-code": "The two fields that name an operator disagree.",
    "metadata": "MediaPipe Tasks, ML Kit or the like would refuse its TFLITE_METADATA.",
    "backend": "The `backend_constraint` in its .litertlm file rules the target out.",
    "language-model": "LiteRT-LM would refuse or misread an input, the logits or a cache.",
    "lost-state": "On a Cortex-M, an integer LSTM starts each run from a state of 0.",
    "weight-layout": "A packed or blockwise weight in a layout that the kernel mishandles.",
    "float-remains": "With `--require integer`: a float tensor.",
    "quantized-remains": "With `--require float`: a quantized tensor or a quantizing operator.",
}

CORRUPT = {
    *("shape", "buffer-size", "constant-data", "operand-count", "write-conflict"),
    *("control-flow", "scale", "zero-point-range"),
}
"""The errors that leave a pass unable to tell what the model means."""


@dataclass(frozen=True)
class Finding:
    """One kind of fault. `message` has the values at `location`, the first of `locations`."""

    code: str
    severity: str
    location: str
    message: str
    remedy: Remedy | None
    count: int
    locations: list[str] = field(repr=False)
    remedies: list[Remedy] = field(default_factory=list, repr=False)
    """Every known remedy, least lossy first. Those before `remedy` need samples."""


@dataclass
class Group:
    """The tensors or operators that share a fault. `Findings.located` makes it a `Finding`."""

    code: str
    error: bool
    message: str
    remedy: Remedy | None
    places: dict[Tensor | Operator | None, None]
    fragile: bool = False
    """It is a warning here, but an error on some builds of the target."""

    @property
    def remedies(self) -> list[Remedy]:
        if self.code == "hybrid" and self.remedy == FLOAT_WEIGHTS:
            return [CALIBRATE, self.remedy]
        if self.remedy in (PER_TENSOR_WEIGHTS, DECODED_WEIGHTS, DIRECT_WEIGHTS):
            return [self.remedy, FLOAT_WEIGHTS]
        return [self.remedy] if self.remedy else []


class Findings:
    """Collects what the checks find in one model, for one target."""

    def __init__(self, model: Model, target: Target) -> None:
        self.model, self.target = model, target
        self.inference = Inference(model)
        self.replaceable: set[Operator] = set()
        """The faulty operators that other operators can replace."""
        self.reported = 0
        self._replacers: dict[tuple[Fits, bool], Replacer] = {}
        self._groups: dict[object, Group] = {}

    def add(
        self,
        code: str,
        place: Tensor | Operator | None,
        message: str,
        remedy: Remedy | None = None,
        *,
        error: bool = True,
        variant: object = None,
    ) -> Group:
        """Report a fault. Faults of one code, operator name and `variant` make one finding."""
        assert code in CODES
        self.reported += 1
        if remedy != FIXED_SHAPE and isinstance(place, Operator) and uninterpreted(place):
            remedy = None  # No rewrite changes it.
        key = code, error, remedy, place.name if isinstance(place, Operator) else None, variant
        if key not in self._groups:
            self._groups[key] = Group(code, error, message, remedy, {})
        self._groups[key].places[place] = None
        return self._groups[key]

    def add_fault(self, place: Tensor | Operator, fault: Fault) -> None:
        code, message, outcome, remedy, variant = fault[:5]
        group = self.add(code, place, message, remedy, error=outcome.broken, variant=variant)
        group.fragile |= outcome is Outcome.FRAGILE

    def has_replacement(
        self, op: Operator, site: Site, fits: Fits, *, floats: bool = False
    ) -> bool:
        """Whether operators that all `fit` can take this one's place; with `floats`, in float32."""
        if (fits, floats) not in self._replacers:
            around = Surroundings(self.inference, resizable=self.target.computes_shapes)
            self._replacers[fits, floats] = Replacer(around, fits, floats=floats)
        return self._replacers[fits, floats].example(op, site) is not None

    def refusal(self, deviation: Deviation) -> str:
        """The end of a sentence about something that the reference runtime refuses."""
        if self.target.rejects(deviation):
            return f"{self.target.title} refuses that"
        return f"{REFERENCE.title} refuses that, though {self.target.title} tolerates it"

    @property
    def groups(self) -> list[Group]:
        return sorted(self._groups.values(), key=lambda group: not group.error)

    @property
    def errors(self) -> list[Group]:
        return [group for group in self._groups.values() if group.error]

    @property
    def fragile(self) -> list[Group]:
        return [group for group in self._groups.values() if group.fragile]

    @property
    def inconsistencies(self) -> list[Group]:
        """The errors that rule out every rewrite of the graph."""
        repairable = ("operand-count", "quantized-dimension")
        return [
            group
            for group in self.errors
            if (not group.remedy if group.code in repairable else group.code in CORRUPT)
        ]

    def located(self) -> list[Finding]:
        wanted = {place for group in self._groups.values() for place in group.places}
        names: dict[object, str] = {None: "model"}
        for number, graph in enumerate(self.model.subgraphs):
            for i, tensor in enumerate(graph.tensors):
                if tensor in wanted:
                    name = f" ({tensor.name})" if tensor.name else ""
                    names[tensor] = f"subgraph {number}, tensor {i}{name}"
            for i, op in enumerate(graph.operators):
                if op in wanted:
                    names[op] = f"subgraph {number}, operator {i} ({op.name})"
        found = []
        for group in self.groups:
            places = [names[place] for place in group.places]
            severity = "error" if group.error else "warning"
            found.append(
                Finding(
                    group.code,
                    severity,
                    places[0],
                    group.message,
                    group.remedy,
                    len(places),
                    places,
                    group.remedies,
                )
            )
        return found
