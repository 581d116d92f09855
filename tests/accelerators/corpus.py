"""The models on which placement is judged, as (name, bytes)."""

import numpy as np

import tflite_types as tt
from tests import judges
from tests.random_graphs.generator import generate
from tests.support import OWN_MODELS, SHARED, SHARED_MODELS, model_id

CASES = sorted(SHARED.glob("cases/**/*.tflite"))

RETYPINGS = {
    "float16": lambda data: tt.Weights("float16", min_elements=0),
    "dynamic-range": lambda data: tt.Weights("int8", min_elements=0),
    "weight-only": lambda data: tt.Weights("int8", min_elements=0, weight_only=True),
    "int4": lambda data: tt.Weights("int4", min_elements=0),
    "int8": lambda data: tt.Activations("int8", data),
    "int16": lambda data: tt.Activations("int16", data),
}


def retyped(model, retyping, samples, host):
    """None if the rewrite is refused. It is for the host, so it does not avoid fallbacks."""
    data = [[np.asarray(values)[None] for values in sample] for sample in samples]
    try:
        result, report = tt.rewrite(
            tt.load(model), RETYPINGS[retyping](data), target=host, verify=False
        )
    except tt.Error:
        return None
    return tt.to_bytes(result) if report.changed else None


def models(step=1):
    for path in (OWN_MODELS + SHARED_MODELS)[::step]:
        yield model_id(path), path.read_bytes()


def cases(step=1):
    for path in CASES[::step]:
        yield model_id(path), path.read_bytes()


def retyped_cases(retypings, host, step=1):
    """The float cases from the converter, in each of these types."""
    paths = [path for path in CASES if path.parent.name == "converted" and "." not in path.stem]
    for path, retyping in [(path, retyping) for path in paths for retyping in retypings][::step]:
        samples = [judges.random_inputs(path, seed) for seed in range(2)]
        if model := retyped(path.read_bytes(), retyping, samples, host):
            yield f"{path.stem} as {retyping}", model


def random_graphs(seeds, retypings, host):
    """Each seed's graph in one of these types, taken in turn. None leaves it as it is."""
    for seed in seeds:
        graph, retyping = generate(seed), retypings[seed % len(retypings)]
        samples = [graph.inputs(sample) for sample in range(2)]
        model = retyped(graph.model, retyping, samples, host) if retyping else None
        yield (f"seed {seed} as {retyping}", model) if model else (f"seed {seed}", graph.model)
