"""The definitions of the operators, one module per family."""

from tflite_types.ops.families import (  # noqa: F401
    activation,
    arithmetic,
    comparison,
    control,
    conversion,
    convolution,
    creation,
    custom,
    dense,
    indexing,
    movement,
    recurrent,
    reduction,
    spatial,
    special,
    stablehlo,
)
