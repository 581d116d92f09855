"""Files without stored shapes, and sizes that a converter has written in as constants."""

import numpy as np
import pytest

import tflite_types as tt
from tests import judges
from tests.builder import normal
from tests.published.cases import case
from tests.rewriting.helpers import by_default


@pytest.mark.parametrize("engine", ["builtin", "xnnpack"])
def test_int8_weights_in_a_layer_without_a_stored_shape(engine):
    path = case("unranked_dense")
    result, report = by_default(path, tt.Weights("int8"))
    assert report.bytes_after < report.bytes_before / 2
    assert judges.sqnr(judges.run(path), judges.run(result, engine=engine)) > 25


def test_a_hybrid_layer_needs_the_stored_shape_of_its_input():
    tree = judges.read(by_default(case("unranked_dense"), tt.Weights("int8"))[0])
    graph = tree.subgraphs[0]
    graph.tensors[graph.operators[-1].inputs[0]].shape = []
    assert judges.failure(judges.pack(tree), "litert") and not tt.check(tt.load(judges.pack(tree)))


def test_a_hybrid_convolution_without_a_stored_shape_passes():
    path = case("hybrid_conv_no_stored_shape")
    assert tt.check(tt.load(path)) and not judges.failure(path, "litert")


@pytest.mark.parametrize("engine", ["builtin", "xnnpack", "micro"])
def test_another_batch_gets_through_a_reshape(engine):
    path, batch = case("batch_one_in_reshape"), normal(4, 8, 8, 3)
    result, _ = by_default(path, tt.Shape("4x8x8x3"))
    expected = np.concatenate([judges.run(path, [x[None]])[0] for x in batch])
    assert judges.sqnr([expected], judges.run(result, [batch], engine)) > 100


@pytest.mark.parametrize("engine", ["builtin", "xnnpack", "micro"])
def test_another_size_gets_through_a_resize(engine):
    path, large = case("size_in_resize"), normal(1, 32, 48, 3)
    result, _ = by_default(path, tt.Shape("1x32x48x3"))
    (expected,), (actual,) = (
        judges.run(path, [large[:, :16, :16]]),
        judges.run(result, [large], engine),
    )
    assert actual.shape == (1, 32, 48, 8)
    assert judges.sqnr([expected[:, :10, :10]], [actual[:, :10, :10]]) > 100
