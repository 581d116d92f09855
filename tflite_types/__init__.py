"""Inspect .tflite files, rewrite their tensor types, and see what quantization requires.

Only the names in `__all__`, and the module `schema`, are public. Each is imported on first use, so
that a command pays only for what it runs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from tflite_types.version import __version__ as __version__

if TYPE_CHECKING:
    from tflite_types.checking.findings import Finding
    from tflite_types.dtypes.ir import ElementType, ShapedType, element_type, shaped_type
    from tflite_types.dtypes.quantization import Quantization
    from tflite_types.dtypes.table import TensorType
    from tflite_types.errors import (
        BudgetError,
        Error,
        ModelError,
        QualityError,
        RewriteError,
        RunError,
        UsageError,
    )
    from tflite_types.evaluation.meters.distance import Distance
    from tflite_types.graph.model import Model
    from tflite_types.graph.operator import Operator
    from tflite_types.graph.tensor import Tensor
    from tflite_types.io.extraction.extract import Extraction, extract
    from tflite_types.io.load import Member, load, members
    from tflite_types.io.save import save, to_bytes
    from tflite_types.pages import save_html
    from tflite_types.reports.check.check import CheckResult, check
    from tflite_types.reports.compare.compare import Comparison, compare
    from tflite_types.reports.compare.differences import Difference
    from tflite_types.reports.inspect.cost import Cost, cost
    from tflite_types.reports.inspect.resolver import Resolver, micro_resolver
    from tflite_types.reports.inspect.summary import Summary, inspect
    from tflite_types.reports.requirements.operator_details import (
        OperatorRequirements,
        operator_requirements,
    )
    from tflite_types.reports.requirements.requirements import (
        Blocker,
        Island,
        Replaceable,
        Requirements,
        requirements,
    )
    from tflite_types.rewriting.options import Options
    from tflite_types.rewriting.passes.activations import Activations
    from tflite_types.rewriting.passes.cast import Cast
    from tflite_types.rewriting.passes.cut import Cut
    from tflite_types.rewriting.passes.fix import Fix
    from tflite_types.rewriting.passes.io import IO
    from tflite_types.rewriting.passes.metadata_from import MetadataFrom
    from tflite_types.rewriting.passes.plan_memory import PlanMemory
    from tflite_types.rewriting.passes.shape import Shape
    from tflite_types.rewriting.passes.simplify import Simplify
    from tflite_types.rewriting.passes.strip import Strip
    from tflite_types.rewriting.passes.weights import Weights
    from tflite_types.rewriting.pipeline import rewrite
    from tflite_types.rewriting.report import Change, IncompleteError, Report, Skip, Verification
    from tflite_types.rewriting.verify import verify
    from tflite_types.samples.images import Images

__all__ = [
    "IO",
    "Activations",
    "Blocker",
    "BudgetError",
    "Cast",
    "Change",
    "CheckResult",
    "Comparison",
    "Cost",
    "Cut",
    "Difference",
    "Distance",
    "ElementType",
    "Error",
    "Extraction",
    "Finding",
    "Fix",
    "Images",
    "IncompleteError",
    "Island",
    "Member",
    "MetadataFrom",
    "Model",
    "ModelError",
    "Operator",
    "OperatorRequirements",
    "Options",
    "PlanMemory",
    "QualityError",
    "Quantization",
    "Replaceable",
    "Report",
    "Requirements",
    "Resolver",
    "RewriteError",
    "RunError",
    "Shape",
    "ShapedType",
    "Simplify",
    "Skip",
    "Strip",
    "Summary",
    "Tensor",
    "TensorType",
    "UsageError",
    "Verification",
    "Weights",
    "check",
    "compare",
    "cost",
    "element_type",
    "extract",
    "inspect",
    "load",
    "members",
    "micro_resolver",
    "operator_requirements",
    "requirements",
    "rewrite",
    "save",
    "save_html",
    "shaped_type",
    "to_bytes",
    "verify",
]

_MODULES = {
    "reports.check.check": "CheckResult check",
    "reports.compare.compare": "Comparison compare",
    "reports.inspect.cost": "Cost cost",
    "reports.compare.differences": "Difference",
    "checking.findings": "Finding",
    "evaluation.meters.distance": "Distance",
    "reports.requirements.operator_details": "OperatorRequirements operator_requirements",
    "reports.requirements.requirements": "Blocker Island Replaceable Requirements requirements",
    "reports.inspect.resolver": "Resolver micro_resolver",
    "reports.inspect.summary": "Summary inspect",
    "dtypes.ir": "ElementType ShapedType element_type shaped_type",
    "dtypes.quantization": "Quantization",
    "dtypes.table": "TensorType",
    "errors": "BudgetError Error ModelError QualityError RewriteError RunError UsageError",
    "graph.model": "Model",
    "graph.operator": "Operator",
    "graph.tensor": "Tensor",
    "io.extraction.extract": "Extraction extract",
    "io.load": "Member load members",
    "io.save": "save to_bytes",
    "pages": "save_html",
    "rewriting.options": "Options",
    "rewriting.passes.activations": "Activations",
    "rewriting.passes.cast": "Cast",
    "rewriting.passes.cut": "Cut",
    "rewriting.passes.shape": "Shape",
    "rewriting.passes.simplify": "Simplify",
    "rewriting.passes.strip": "Strip",
    "rewriting.passes.fix": "Fix",
    "rewriting.passes.io": "IO",
    "rewriting.passes.metadata_from": "MetadataFrom",
    "rewriting.passes.plan_memory": "PlanMemory",
    "rewriting.passes.weights": "Weights",
    "rewriting.pipeline": "rewrite",
    "rewriting.report": "Change IncompleteError Report Skip Verification",
    "rewriting.verify": "verify",
    "samples.images": "Images",
}

if not TYPE_CHECKING:  # A type checker would take any misspelt name for one of these.

    def __getattr__(name):
        for module, names in _MODULES.items():
            if name in names.split():
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return [*__all__, "__version__"]
