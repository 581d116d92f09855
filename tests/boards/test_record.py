"""`check` and the arena agree with what the emulated boards were seen to do."""

import json

import pytest

import tflite_types as tt
from tests.boards import layers
from tests.boards.judge import BUILDS, DEVICES, REFERENCE, is_fair, least_arena
from tests.boards.sweep import LAYERS, RECORD, layer_key
from tests.support import CLASSIFIER, SAMPLES, shared
from tests.targets.single_operator import Case
from tflite_types.ops.shapes.inference import Inference
from tflite_types.targets import target_named
from tflite_types.targets.base.site import Site

SEEN = json.loads(RECORD.read_bytes())
_SHARES = 10


def disagreements(model, letters, *arenas):
    for device, letter in zip(DEVICES, letters or "", strict=False):
        if letter != "r" and any(tt.check(model, target=name) for name in (device, "tflm")):
            yield f"it passes for {device}"
    for build, least in zip(BUILDS, arenas, strict=True):
        if least and not is_fair(needed := tt.cost(model, target=build).arena.needed, least):
            yield f"it needs {least} bytes on {build}, not {needed}"


@pytest.mark.parametrize("share", range(_SHARES))
def test_layers(share):
    verdicts, false_errors = 0, 0
    for seed in range(share, LAYERS, _SHARES):
        name, written = layers.layer(seed)
        model, seen = tt.load(written), SEEN["layers"][layer_key(seed, name)]
        assert list(disagreements(model, *seen)) == [], name
        right = [d for d, letter in zip(DEVICES, seen[0] or "", strict=False) if letter == "r"]
        verdicts += len(right)
        false_errors += sum(not tt.check(model, target=device) for device in right)
    assert false_errors < 0.1 * verdicts


@pytest.mark.parametrize("share", range(_SHARES))
def test_files(share):
    for name, seen in list(SEEN["files"].items())[share::_SHARES]:
        with tt.load(shared(name)) as model:
            assert list(disagreements(model, *seen)) == [], name


def test_every_limit_of_a_device_was_seen_to_matter():
    target = target_named("tflm")
    unmet = set(target.limits.listing()) - set(target_named(REFERENCE).limits.listing())
    for seed in range(LAYERS):
        name, written = layers.layer(seed)
        if set(SEEN["layers"][layer_key(seed, name)][0] or "") - {"r"}:
            model = tt.load(written)
            site, op = Site(target, Inference(model), model.subgraphs[0]), next(model.operators())
            unmet -= {limit for limit in target.limits.of(op) if any(limit(op, site))}
    # The random graphs and the rewritten files show these.
    assert {f.__name__ for f in unmet} <= {"no_padding_with_what_was_there", "constant_gates"}


@pytest.mark.parametrize("seed", range(0, 120, 7))
def test_the_needed_arena_of_a_layer_allocates_here(seed):
    pytest.importorskip("tflite_micro")
    name, model = layers.layer(seed)
    assert least_arena(model, REFERENCE) == SEEN["layers"][layer_key(seed, name)][1]


def test_the_needed_arena_of_a_planned_model_allocates_here():
    pytest.importorskip("tflite_micro")
    passes = tt.Activations("int8", SAMPLES), tt.PlanMemory()
    result, report = tt.rewrite(tt.load(CLASSIFIER), *passes, target=REFERENCE, verify=False)
    assert is_fair(report.arena_after.needed, least_arena(tt.to_bytes(result), REFERENCE))


@pytest.mark.parametrize("type_", ["float32", "qi8"])
@pytest.mark.parametrize(
    "operator",
    [
        ("TANH", (4,)),
        ("REDUCE_MIN", (2, 4), [1]),
        ("MEAN", (2, 4), [1]),
        ("CONCATENATION", (2,), (2,)),
    ],
    ids=str,
)
def test_the_needed_arena_of_a_kernel_that_looks_its_operands_up_twice(operator, type_):
    pytest.importorskip("tflite_micro")
    model = Case(*operator, type_=type_).build().model
    needed = tt.cost(tt.load(model), target=REFERENCE).arena.needed
    assert is_fair(needed, least_arena(model, REFERENCE))
