"""Which operators may stand in for one that blocks a mode."""

from __future__ import annotations

from tflite_types.graph.model import Model
from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.ops.equivalents.draft import Surroundings
from tflite_types.ops.shapes.inference import Inference
from tflite_types.targets import REFERENCE
from tflite_types.targets.base.site import Site
from tflite_types.targets.modes.support import ModeSupport
from tflite_types.targets.modes.table import Mode
from tflite_types.targets.replacing import Replacement, Replacer


class FitsMode:
    """Tells whether an operator can be in a mode. Calibration and `requirements` both ask it."""

    def __init__(self, support: ModeSupport, mode: Mode) -> None:
        self.support, self.mode = support, mode
        self._calibrating: dict[Subgraph, Site] = {}

    def __call__(self, op: Operator, site: Site) -> bool:
        if self.support.blocker(op, self.mode, site.decoded):
            return False
        if not (self.mode.static and any(tensor.is_real for tensor in op.operands())):
            return self.support.runtime.computes(op, site)
        # In float, it has to run only where it is calibrated.
        if site.graph not in self._calibrating:
            self._calibrating[site.graph] = Site(REFERENCE, site.inference, site.graph)
        return REFERENCE.computes(op, self._calibrating[site.graph])


class ModeReplacements:
    """Which of a model's operators have a replacement that can be in a mode."""

    def __init__(self, model: Model, support: ModeSupport, *, resizable: bool) -> None:
        self.support, self.inference, self.resizable = support, Inference(model), resizable
        self._sites = {g: Site(support.runtime, self.inference, g) for g in model.subgraphs}
        self._replacers: dict[str, Replacer] = {}

    def find(self, op: Operator, graph: Subgraph, mode: Mode) -> Replacement | None:
        if mode.name not in self._replacers:
            around = Surroundings(
                self.inference, resizable=self.resizable, for_integers=mode.static
            )
            # A quantized operator is made float32 before it is quantized anew.
            self._replacers[mode.name] = Replacer(around, FitsMode(self.support, mode), floats=True)
        return self._replacers[mode.name].example(op, self._sites[graph])
