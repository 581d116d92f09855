"""LiteRT with its GPU accelerator."""

from __future__ import annotations

from tflite_types.graph.operator import Operator
from tflite_types.targets.accelerators.gpu import faults, loading
from tflite_types.targets.accelerators.gpu.accelerator import GpuAccelerator
from tflite_types.targets.base.verdicts import Placement, Site
from tflite_types.targets.litert import LiteRT


class Gpu(LiteRT):
    name = "gpu"
    title = "LiteRT on a GPU"
    accelerator: GpuAccelerator = GpuAccelerator()

    def place(self, op: Operator, site: Site) -> Placement:
        on_host = super().place(op, site)
        found = list(loading.faults(op, site))
        if (if_taken := list(faults.faults(op, site))) and self.accelerator.gets(op, site):
            found += if_taken
        return on_host._replace(faults=[*on_host.faults, *found]) if found else on_host
