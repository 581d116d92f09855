"""Models that only take samples."""

import numpy as np

import tflite_types as tt
from tests.builder import Builder
from tflite_types.format._generated import metadata as md
from tflite_types.metadata.description import write_description
from tflite_types.samples.samples import read_samples


def taking(*shapes, type_="float32", q=None, content=None, norm=None, stats=None):
    """A model with these inputs, named a and b, and this metadata."""
    b = Builder()
    for shape, name in zip(shapes, "ab", strict=False):
        index = b.input([abs(size) for size in shape], type_, q, name)
        b.graph.tensors[index].shapeSignature = list(shape)
    model = tt.load(b.finish(*b.graph.inputs))
    if content or norm or stats:
        table = md.TensorMetadata(
            content=content and md.Content(content_properties=content),
            process_units=[md.ProcessUnit(md.NormalizationOptions(*norm))] if norm else [],
            stats=stats and md.Stats(min=stats[:1], max=stats[1:]),
        )
        graph = md.SubGraphMetadata(input_tensor_metadata=[table])
        write_description(model, md.ModelMetadata(subgraph_metadata=[graph]))
    return model


def read(model, data, **more):
    with read_samples(model, data, **more) as samples:
        return np.array([sample.values[0] for sample in samples])
