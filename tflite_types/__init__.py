"""Inspect .tflite files, rewrite their tensor types, and see what quantization requires.

Only the names in `__all__`, and the module `schema`, are public. Each is imported on first use, so
that a command pays only for what it runs.
"""

from importlib import import_module

from tflite_types.version import __version__ as __version__

TYPE_CHECKING = False  # Importing typing would delay the command's handling of Ctrl-C.

if TYPE_CHECKING:  # `X as X` tells a type checker that the name is exported.
    from tflite_types import schema as schema
    from tflite_types.building import Builder as Builder
    from tflite_types.checking.findings import Finding as Finding
    from tflite_types.dtypes.ir import ElementType as ElementType
    from tflite_types.dtypes.ir import ShapedType as ShapedType
    from tflite_types.dtypes.ir import element_type as element_type
    from tflite_types.dtypes.ir import shaped_type as shaped_type
    from tflite_types.dtypes.quantization import Quantization as Quantization
    from tflite_types.dtypes.table import TensorType as TensorType
    from tflite_types.errors import BudgetError as BudgetError
    from tflite_types.errors import Error as Error
    from tflite_types.errors import ModelError as ModelError
    from tflite_types.errors import QualityError as QualityError
    from tflite_types.errors import RewriteError as RewriteError
    from tflite_types.errors import RunError as RunError
    from tflite_types.errors import UsageError as UsageError
    from tflite_types.evaluation.meters.distance import Distance as Distance
    from tflite_types.exporting.extract import Extraction as Extraction
    from tflite_types.exporting.extract import extract as extract
    from tflite_types.exporting.save import save as save
    from tflite_types.graph.model import Model as Model
    from tflite_types.graph.operator import Operator as Operator
    from tflite_types.graph.tensor import Tensor as Tensor
    from tflite_types.io.load import Member as Member
    from tflite_types.io.load import load as load
    from tflite_types.io.load import members as members
    from tflite_types.io.save import to_bytes as to_bytes
    from tflite_types.optimizing.optimize import Optimization as Optimization
    from tflite_types.optimizing.optimize import optimize as optimize
    from tflite_types.pages import save_html as save_html
    from tflite_types.reports.check.check import CheckResult as CheckResult
    from tflite_types.reports.check.check import check as check
    from tflite_types.reports.compare.compare import Comparison as Comparison
    from tflite_types.reports.compare.compare import compare as compare
    from tflite_types.reports.compare.differences import Difference as Difference
    from tflite_types.reports.inspect.cost import Cost as Cost
    from tflite_types.reports.inspect.cost import cost as cost
    from tflite_types.reports.inspect.resolver import Resolver as Resolver
    from tflite_types.reports.inspect.resolver import micro_resolver as micro_resolver
    from tflite_types.reports.inspect.summary import Summary as Summary
    from tflite_types.reports.inspect.summary import inspect as inspect
    from tflite_types.reports.requirements.operator_details import (
        OperatorRequirements as OperatorRequirements,
    )
    from tflite_types.reports.requirements.operator_details import (
        operator_requirements as operator_requirements,
    )
    from tflite_types.reports.requirements.requirements import Blocker as Blocker
    from tflite_types.reports.requirements.requirements import Island as Island
    from tflite_types.reports.requirements.requirements import Replaceable as Replaceable
    from tflite_types.reports.requirements.requirements import Requirements as Requirements
    from tflite_types.reports.requirements.requirements import requirements as requirements
    from tflite_types.rewriting.options import Options as Options
    from tflite_types.rewriting.passes.activations import Activations as Activations
    from tflite_types.rewriting.passes.annotate import Annotate as Annotate
    from tflite_types.rewriting.passes.cast import Cast as Cast
    from tflite_types.rewriting.passes.cut import Cut as Cut
    from tflite_types.rewriting.passes.fix import Fix as Fix
    from tflite_types.rewriting.passes.io import IO as IO
    from tflite_types.rewriting.passes.metadata_from import MetadataFrom as MetadataFrom
    from tflite_types.rewriting.passes.option import Option as Option
    from tflite_types.rewriting.passes.plan_memory import PlanMemory as PlanMemory
    from tflite_types.rewriting.passes.retype import Retype as Retype
    from tflite_types.rewriting.passes.shape import Shape as Shape
    from tflite_types.rewriting.passes.simplify import Simplify as Simplify
    from tflite_types.rewriting.passes.strip import Strip as Strip
    from tflite_types.rewriting.passes.weights import Weights as Weights
    from tflite_types.rewriting.pipeline import rewrite as rewrite
    from tflite_types.rewriting.report import Change as Change
    from tflite_types.rewriting.report import IncompleteError as IncompleteError
    from tflite_types.rewriting.report import Report as Report
    from tflite_types.rewriting.report import Skip as Skip
    from tflite_types.rewriting.report import Verification as Verification
    from tflite_types.rewriting.verify import verify as verify
    from tflite_types.samples.reading import Audio as Audio
    from tflite_types.samples.reading import Csv as Csv
    from tflite_types.samples.reading import Images as Images
    from tflite_types.samples.reading import Text as Text

_MODULES = {
    "reports.check.check": "CheckResult check",
    "reports.compare.compare": "Comparison compare",
    "reports.inspect.cost": "Cost cost",
    "reports.compare.differences": "Difference",
    "building": "Builder",
    "rewriting.passes.annotate": "Annotate",
    "rewriting.passes.retype": "Retype",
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
    "exporting.extract": "Extraction extract",
    "io.load": "Member load members",
    "exporting.save": "save",
    "io.save": "to_bytes",
    "optimizing.optimize": "Optimization optimize",
    "pages": "save_html",
    "rewriting.options": "Options",
    "rewriting.passes.activations": "Activations",
    "rewriting.passes.cast": "Cast",
    "rewriting.passes.cut": "Cut",
    "rewriting.passes.shape": "Shape",
    "rewriting.passes.simplify": "Simplify",
    "rewriting.passes.option": "Option",
    "rewriting.passes.strip": "Strip",
    "rewriting.passes.fix": "Fix",
    "rewriting.passes.io": "IO",
    "rewriting.passes.metadata_from": "MetadataFrom",
    "rewriting.passes.plan_memory": "PlanMemory",
    "rewriting.passes.weights": "Weights",
    "rewriting.pipeline": "rewrite",
    "rewriting.report": "Change IncompleteError Report Skip Verification",
    "rewriting.verify": "verify",
    "samples.reading": "Audio Csv Images Text",
}

if not TYPE_CHECKING:  # A type checker would take any misspelt name for one of these.
    __all__ = sorted(name for names in _MODULES.values() for name in names.split())

    def __getattr__(name):
        if name == "schema":
            return import_module(f"{__name__}.schema")
        for module, names in _MODULES.items():
            if name in names.split():
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return [*__all__, "__version__", "schema"]
