"""Running passes on a copy of a model, and handing over only a result that is usable."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from tflite_types.advice import UNNAMED_TARGET, Step
from tflite_types.errors import UsageError
from tflite_types.graph.model import Model, as_model, handed_out
from tflite_types.io.writable import require_writable
from tflite_types.language.backends import target_for
from tflite_types.rewriting.attempt import Rewritten, attempt
from tflite_types.rewriting.effort import effort_named
from tflite_types.rewriting.passes.base import Pass
from tflite_types.rewriting.passes.by_name import pass_for
from tflite_types.rewriting.passes.repack import Repack
from tflite_types.rewriting.report import Report
from tflite_types.rewriting.settings import Settings


def rewrite(
    model: Model,
    *passes: Pass | Step,
    target: str = UNNAMED_TARGET,
    strict: bool = False,
    runtime: str | None = None,
    effort: str = "normal",
    verify: Any = None,
    min_sqnr: float | None = None,
    pixels: Any = None,
    custom_ops: Iterable[str] = (),
) -> tuple[Model, Report]:
    """Apply passes in order, for a target. The input stays as it is.

    A lossy result is run beside the input, on held-back calibration samples or else on made-up
    ones, and rescued if it is ruined. `verify` may be the samples to judge on, True to run even an
    exact result, or False to get just what was asked. `min_sqnr` is what each output has to keep
    there, and `pixels` the values that an image input takes, as for `Images`.

    `runtime` and `custom_ops` are as for `check`. `effort` is "fast", "normal" or "best": how much
    time to spend on accuracy.

    Raises RewriteError if the result would have an error on the target that the input lacked,
    and QualityError if it is ruined beyond rescue. Raises IncompleteError if it has any error on a
    `target` that was given, and with `strict` if nothing changed or the request was met partly.
    """
    settings = Settings(
        target_for(as_model(model), target, runtime),
        strict,
        effort_named(effort),
        verify,
        min_sqnr,
        pixels,
        names_target=target is not UNNAMED_TARGET,
        custom_ops=(custom_ops,) if isinstance(custom_ops, str) else tuple(custom_ops),
    )
    result, report, _ = run(model, passes, settings)
    return handed_out(result), report


@np.errstate(all="ignore")  # A scale that overflows is caught by the check on the result.
def run(model: Model, steps: Sequence[Pass | Step], settings: Settings) -> Rewritten:
    passes = list(map(_as_pass, steps)) or [Repack()]
    require_writable(as_model(model))
    if settings.verify is False:
        return attempt(model, passes, settings)
    from tflite_types.rewriting.judging import Judge
    from tflite_types.rewriting.rescue import usable_result
    from tflite_types.rewriting.speed import with_speed_warning

    with Judge(model, settings) as judge, ExitStack() as on_failure:
        result = usable_result(passes, judge)
        on_failure.enter_context(result.model)
        report = with_speed_warning(result, passes, judge)
        on_failure.pop_all()
    return result._replace(report=report)


def _as_pass(step: object) -> Pass:
    if isinstance(step, Step):
        return pass_for(step)
    if not isinstance(step, Pass):
        raise UsageError(f"{step!r} is not a pass such as Weights('float16')")
    return step
