"""Seeded random graphs, each with its own evaluation in NumPy. Nothing here uses tflite_types."""

from functools import cached_property

import numpy as np

from tests.random_graphs import conditioning, listing
from tests.random_graphs.draft import TRIAL_OF_SIZE_CHOICE, Draft, Settings, require, varies
from tests.random_graphs.operands import new_input, random_magnitude
from tests.random_graphs.program import SIZE_CHOICES
from tests.random_graphs.recipes import RECIPES
from tests.random_graphs.recipes.control import loop
from tests.random_graphs.recipes.reduction import long_reduction
from tests.random_graphs.writer import StoredShapes, write

_RECIPES = list(RECIPES)
_RECIPE_SHARES = np.array(list(RECIPES.values())) / sum(RECIPES.values())
_ATTEMPTS_PER_OPERATOR = 30
_DRAWS_PER_SAMPLE = 200
_ORDINARY_PEAKS = (1e-2, 1e3)


class RandomGraph:
    def __init__(self, seed, program, stored, signed, micro):
        self.seed, self.micro = seed, micro
        self.program, self._stored, self._signed = program, stored, signed
        self.input_names = [tensor.name for tensor in program.inputs]
        self.output_names = [tensor.name for tensor in program.outputs]
        # In every subgraph.
        self.operators = [node.kind for part in program.with_callees() for node in part.nodes]
        # By output name, whether no discontinuous function of real numbers leads to it.
        self.smooth_outputs = {tensor.name: tensor.smooth for tensor in program.outputs}
        self.smooth = all(self.smooth_outputs.values())
        # Whether a stored shape is not the true one at the stored input sizes.
        self.stale = any(stored.shape(tensor) != tensor.shape() for tensor in program.tensors)

    @cached_property
    def model(self):
        return write(self.program, self._stored, self._signed)

    def other_sizes(self, choice=1):
        """Shapes by input name, or None if the graph is static. `choice` is 1, or 2 for larger."""
        if all(tensor.static for tensor in self.program.inputs):
            return None
        return self._sizes(choice)

    def inputs(self, sample=0, sizes=None):
        """A list of arrays in the model's order, at the stored sizes or at `other_sizes()`.

        They are drawn again until they keep clear of ties and cancellation. If none do, they are
        the ones with which the graph was built.
        """
        choice = [self._sizes(n) for n in range(SIZE_CHOICES)].index(sizes or self._sizes(0))
        rng, tensors = np.random.default_rng([self.seed, 1, sample]), self.program.inputs
        for _ in range(_DRAWS_PER_SAMPLE):
            arrays = [tensor.draw(rng, tensor.shape(choice)) for tensor in tensors]
            if conditioning.suits(self.program, arrays, rng):
                return arrays
        return [x.trials[TRIAL_OF_SIZE_CHOICE[choice]].astype(x.dtype) for x in tensors]

    def evaluate(self, inputs):
        """Every tensor of the main subgraph by name: reals in float64, others as stored."""
        return self.program.evaluate(inputs)

    def describe(self):
        flags = [name for name in ("micro", "stale", "smooth") if getattr(self, name)]
        heading = ", ".join([f"seed {self.seed}", *flags])
        return "\n".join([heading, *listing.lines(self.program, self._stored)])

    def _sizes(self, choice):
        return {tensor.name: tensor.shape(choice) for tensor in self.program.inputs}


def generate(
    seed,
    *,
    max_operators=12,
    micro=0.5,
    dynamic=0.25,
    stale=0.15,
    magnitude=1.0,
    long_reductions=False,
    unranked=False,
):
    """A random valid graph.

    `micro`, `dynamic`, `stale` and `long_reductions` are shares of seeds, so True and False force
    them on and off. Stale graphs are dynamic more often than others. `magnitude` scales inputs and
    constants; "random" draws it for each graph, and for some inputs separately. An `unranked`
    graph stores the shape of no result, and half of those have a loop.
    """
    rng = np.random.default_rng([seed, 0])
    micro, stale, long = (rng.random(3) < [micro, stale, long_reductions]).tolist()
    is_dynamic = rng.random() < (max(dynamic, 0.7) if stale and dynamic else dynamic)
    settings = Settings(
        max_operators=max_operators,
        max_elements=500_000 if long else 4_000,
        micro=micro,
        dynamic_dims=_dynamic_dims(rng) if is_dynamic else {},
        magnitude=random_magnitude(rng) if magnitude == "random" else magnitude,
        mixed_magnitudes=magnitude == "random",
        peaks=_ORDINARY_PEAKS if magnitude == 1 and not long else conditioning.EXTREME_PEAKS,
    )
    g = Draft(rng, settings)
    while long and not g.nodes:
        _attempt(g, long_reduction)
    if unranked and g.chance(0.5):
        _grow(g, g.between(1, 3))
        any(_attempt(g, loop) for _ in range(_ATTEMPTS_PER_OPERATOR))
    _grow(g, g.between(1, max_operators))
    if g.chance(0.02):
        new_input(g, [2])
    program = g.finish(_outputs(g))
    stored = _stale_shapes(g) if stale else StoredShapes()
    if unranked:
        stored = _without_shapes(program)
    return RandomGraph(seed, program, stored, g.chance(0.4), micro)


def _dynamic_dims(rng):
    forms = ([0], [0], [0], [0], [1, 2], [0, 1, 2], [1], [0, 1], [2], [3])
    return {
        axis: (1, int(rng.integers(2, 5)), int(rng.integers(6, 10)) if axis else 5)
        for axis in forms[rng.integers(len(forms))]
    }


def _attempt(g, recipe):
    def ending_in_a_live_result(g):
        recipe(g)
        require(varies(g.nodes[-1].outputs[0]))

    return g.attempt(ending_in_a_live_result)


def _grow(g, operators):
    attempts_left = _ATTEMPTS_PER_OPERATOR * operators
    while not g.nodes or (len(g.nodes) < operators and attempts_left > 0):
        _attempt(g, _RECIPES[g.rng.choice(len(_RECIPES), p=_RECIPE_SHARES)])
        attempts_left -= 1


def _outputs(g):
    """The last result, most other unused ones, and sometimes a used one or an input."""
    used = {tensor for node in g.nodes for tensor in node.inputs}
    results = [tensor for node in g.nodes for tensor in node.outputs]
    last = g.nodes[-1].outputs[0]
    outputs = [x for x in results if x is last or (x not in used and g.chance(0.85))]
    inner = [x for x in results if x in used and not x.quantization]
    if inner and g.chance(0.25):
        outputs.append(g.one_of(*inner))
    if g.chance(0.04):
        outputs.append(g.one_of(*g.inputs))
    return g.shuffled(outputs)


def _keeps_stored_shape(node):
    """LiteRT believes the file about a selection between single elements."""
    return node.kind in ("SELECT", "SELECT_V2") and set(node.outputs[0].shape()) <= {1}


def _stale_shapes(g):
    """Dynamic dimensions stored as 1. If that is the truth, some shapes are left unknown too."""
    stored = StoredShapes(ones=True)
    recomputed = [node for node in g.nodes if not _keeps_stored_shape(node)]
    results = [tensor for node in recomputed for tensor in node.outputs if tensor.rank]
    if not results or any(stored.shape(tensor) != tensor.shape() for tensor in results):
        return stored
    first = g.between(0, len(results) - 1)
    unknown = g.one_of(stored.unranked, stored.unranked, stored.unsized)
    unknown += results[first : g.one_of(first + 1, None)]
    return stored


def _without_shapes(program):
    nodes = (node for part in program.with_callees() for node in part.nodes)
    results = [t for node in nodes if not _keeps_stored_shape(node) for t in node.outputs]
    return StoredShapes(unranked=[tensor for tensor in results if tensor.rank])
