"""Self-contained HTML pages."""

from tflite_types.graph.model import Model, as_model
from tflite_types.optimizing.optimize import Optimization
from tflite_types.pages.comparison import write_comparison
from tflite_types.pages.inspection import write_inspection
from tflite_types.pages.optimization import write_optimization
from tflite_types.pages.page import Destination
from tflite_types.reports.compare.compare import Comparison


def save_html(subject: Model | Comparison | Optimization, path: Destination) -> None:
    """Write the report page of an open model, or of what `compare` or `optimize` gave."""
    if isinstance(subject, Comparison):
        write_comparison(path, subject)
    elif isinstance(subject, Optimization):
        write_optimization(path, subject)
    else:
        write_inspection(path, as_model(subject))
