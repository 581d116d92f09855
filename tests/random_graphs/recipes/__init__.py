"""A recipe adds one or more operators to a Draft `g`, or raises Unfit.

Each module's RECIPES gives the weight with which its recipes are tried.
"""

from tests.random_graphs.recipes import (
    control,
    elementwise,
    fusion_patterns,
    indexing,
    movement,
    reduction,
    shape_patterns,
    weighted,
)

RECIPES = {
    **control.RECIPES,
    **elementwise.RECIPES,
    **fusion_patterns.RECIPES,
    **indexing.RECIPES,
    **movement.RECIPES,
    **reduction.RECIPES,
    **shape_patterns.RECIPES,
    **weighted.RECIPES,
}
