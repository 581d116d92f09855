"""Having calibration end in forms that a GPU or an NPU takes, where there are such."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable

from tflite_types.graph.operator import Operator
from tflite_types.graph.subgraph import Subgraph
from tflite_types.ops.definition import op_def
from tflite_types.ops.families.reduction import REDUCTIONS
from tflite_types.ops.operands import gives_quantized
from tflite_types.ops.shapes.inference import Inference
from tflite_types.rewriting.context import Context
from tflite_types.rewriting.quantization.previews import fits_once_quantized
from tflite_types.rewriting.selection import Selection
from tflite_types.rewriting.transforms.replacing import replace_operators
from tflite_types.targets.base.site import Site
from tflite_types.targets.modes.measured import MeasuredSupport
from tflite_types.targets.modes.replacing import FitsMode
from tflite_types.targets.modes.table import Mode
from tflite_types.targets.replacing import Fits


def accelerate_before_quantizing(
    context: Context, mode: Mode, graphs: Iterable[Subgraph], candidates: Container[Operator]
) -> None:
    """Reductions wait until they are quantized, so that normalizations stay recognizable."""

    def chosen(op: Operator) -> bool:
        return op in candidates and op_def(op) not in REDUCTIONS

    def is_wanted(op: Operator, site: Site) -> bool:
        # Other ways to move data lose nothing, so they had better be ones that can be verified.
        verifiable = not op_def(op).moves or stand_in.computes(op, site.of(stand_in))
        return verifiable and context.target.accelerates(op, site)

    def fits(op: Operator, site: Site) -> bool:
        return in_mode(op, site) and fits_once_quantized(context.target, op, site, mode, is_wanted)

    stand_in = context.target.stand_in
    in_mode = FitsMode(MeasuredSupport(context.target), mode)
    if unfit := _unfit(context, graphs, chosen, fits):
        replace_operators(context, unfit, fits, for_integers=True)


def accelerate_quantized(context: Context, selection: Selection) -> None:
    """Replace the quantized operators that the accelerator declines, or gets wrong."""

    def chosen(op: Operator) -> bool:
        return gives_quantized(op) and selection.admits(op)

    fits = context.target.accelerates
    if unfit := _unfit(context, context.model.subgraphs, chosen, fits):
        replace_operators(context, unfit, fits)


def _unfit(
    context: Context, graphs: Iterable[Subgraph], chosen: Callable[[Operator], bool], fits: Fits
) -> set[Operator]:
    accelerator = context.target.accelerator
    if accelerator is None or accelerator.shares_processor:
        return set()
    inference = Inference(context.model)
    sites = [Site(context.target, inference, graph) for graph in graphs]
    return {
        op for site in sites for op in site.graph.operators if chosen(op) and not fits(op, site)
    }
