"""LiteRT with its GPU accelerator. What that leaves runs on LiteRT's kernels for the processor."""

from __future__ import annotations

from tflite_types.graph.operator import Operator
from tflite_types.ops.forms import Form
from tflite_types.targets.accelerators.gpu import faults, forms, loading
from tflite_types.targets.accelerators.gpu.accelerator import GpuAccelerator
from tflite_types.targets.base.site import Site
from tflite_types.targets.base.verdicts import Outcome, Verdict
from tflite_types.targets.litert import LiteRT
from tflite_types.targets.target import Target

_HOST = LiteRT()


class Gpu(LiteRT):
    name = "gpu"
    title = "LiteRT on a GPU"
    accelerator: GpuAccelerator = GpuAccelerator()

    @property
    def host(self) -> Target:
        return _HOST.at(self.release) if self.release else _HOST

    def outcome(self, form: Form) -> Outcome:  # type: ignore[override]
        """The worse of the GPU's and the CPU's outcome, since an operator may run on either."""
        on_gpu = forms.outcome(form)
        return on_gpu if on_gpu and on_gpu.broken else self.host.outcome(form)

    def judge(self, op: Operator, site: Site) -> Verdict:
        on_host = self.host.judge(op, site.of(self.host))
        found = [*on_host.faults, *loading.faults(op, site)]
        if self.accelerator.gets(op, site):
            found = [fault for fault in found if fault.code != "xnnpack-only"]
            found += faults.faults(op, site, self.accelerator.gets)
        return on_host._replace(faults=found)
