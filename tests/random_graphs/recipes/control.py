"""IF and WHILE with small bodies."""

from tests.random_graphs.draft import Draft
from tests.random_graphs.operands import new_input, pick, random_constant, scale_of, tensor_like
from tests.random_graphs.program import BOOL, INTEGER, is_dynamic
from tests.random_graphs.recipes.elementwise import apply_binary, apply_unary


def _callee(g, role, arguments):
    """A draft of a subgraph, followed by its inputs."""
    callee = Draft(g.rng, g.settings, f"{role}_{len(g.nodes)}/")
    return callee, *map(callee.parameter, arguments)


def _transform(g, x, others=()):
    """A few continuous operators that keep the shape."""
    for other in others:
        x = apply_binary(g, x, other)
    for _ in range(g.between(1, 2)):
        if g.chance(0.5):
            x = apply_unary(g, x)
        else:
            shape = [1 if is_dynamic(dim) else dim for dim in x.dims[-1:]]
            x = apply_binary(g, x, random_constant(g, shape, scale=scale_of(x)))
    return x


def _condition(g, x):
    form, shape = g.one_of("input", "computed", "constant"), g.one_of([], [1])
    if form == "input":
        return new_input(g, shape, BOOL)
    if form == "constant":
        return random_constant(g, shape, BOOL)
    return g.op("GREATER", g.op("SUM", x, list(range(x.rank)), keepDims=False), 0.0)


def branch(g):
    x = pick(g)
    arguments = [x, tensor_like(g, x, x.dims)] if g.chance(0.4) else [x]
    condition, branches = _condition(g, x), []
    for role in ("then", "else"):
        callee, first, *others = _callee(g, role, arguments)
        branches.append(callee.finish([_transform(callee, first, others)]))
    g.op("IF", condition, *arguments, callees=tuple(branches))


def loop(g):
    """Carries a value, a counter and the counter's limit."""
    x, shape = pick(g), g.one_of([], [1])
    limit = g.input(shape, INTEGER, (0, 3)) if g.chance(0.3) else None
    start = g.constant([0] if shape else 0)
    carried = [x, start, limit] if limit else [x, start]

    condition, _, counter, *limits = _callee(g, "condition", carried)
    proceeds = condition.op("LESS", counter, *(limits or [g.between(1, 3)]))
    body, value, counter, *limits = _callee(g, "body", carried)
    results = [_transform(body, value), body.op("ADD", counter, 1), *limits]
    g.op("WHILE", *carried, callees=(condition.finish([proceeds]), body.finish(results)))


RECIPES = {branch: 1.5, loop: 1.5}
