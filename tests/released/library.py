"""Observes the Python API: signatures, exceptions, and the attributes of what it returns."""

import inspect
from collections.abc import Mapping, Sequence

import numpy as np

import tflite_types as tt
from tests.released.command_line import custom_model
from tests.support import CLASSIFIER, own_model

OWN_KINDS = (tt.TensorType, tt.ElementType, tt.ShapedType)
KINDS = (*OWN_KINDS, bool, int, float, str, np.ndarray, np.dtype, Mapping, Sequence)
"""What a caller can rely on a value to be. The first that fits counts."""


def parameters(function):
    """Each parameter's kind and, if it has one, default, by name and in order."""
    found = {}
    for name, parameter in inspect.signature(function).parameters.items():
        found[name] = {"kind": parameter.kind.name}
        if parameter.default is not parameter.empty:
            found[name]["default"] = repr(parameter.default)
    return found


def bases(exception):
    """The public and built-in classes that catch an exception."""
    return [
        base.__name__
        for base in exception.__mro__[1:]
        if base.__module__ == "builtins" or base.__name__ in tt.__all__
    ]


def kind_of(value):
    """The name of a value's kind; "" for None and for records, whose class is not public."""
    if hasattr(value, "_fields"):  # A named tuple is a record, not a sequence.
        return ""
    for kind in KINDS:
        if isinstance(value, kind):
            return kind.__name__
    return ""


def model_parts():
    """One of each object that describes a type or a part of a model."""
    model = tt.load(own_model("classifier_int8").read_bytes())
    weights = model.tensor("dense/weights")
    return {
        "Model": model,
        "Tensor": weights,
        "quantization": weights.quantization,
        "operator": next(iter(model.operators())),
        "ElementType": tt.element_type("int8"),
        "ShapedType": tt.shaped_type("tensor<?x12xf32>"),
    }


def results(folder):
    """One of each result, and of each record inside one."""
    model, custom = tt.load(CLASSIFIER.read_bytes()), tt.load(custom_model())
    half, report = tt.rewrite(model, tt.Weights("float16"))
    verdict, needs = tt.check(custom), tt.requirements(custom, "int8")
    comparison = tt.compare(model, half, layers=True)
    return {
        "inspect()": tt.inspect(model),
        "check()": verdict,
        "check().findings[]": verdict.findings[0],
        "requirements()": needs,
        "requirements().blockers[]": needs.blockers[0],
        "requirements().float_islands[]": needs.float_islands[0],
        "compare()": comparison,
        "compare().differences[]": comparison.differences[0],
        "compare().outputs[]": comparison.outputs[0],
        "compare().layers[]": comparison.layers[0],
        "rewrite()[1]": report,
        "rewrite()[1].changes[]": report.changes[0],
        "rewrite()[1].skipped[]": report.skipped[0],
        "extract()": tt.extract(model, folder / "weights.npz"),
    }
