"""What each operator computes, in NumPy.

A reference takes the operator's inputs in order (None if absent) and its options under their
schema names. It returns an array, or a list if the operator can have several outputs, and raises
ValueError or IndexError if the operands do not fit. The caller applies the fused activation and
casts to the output's type.
"""

from tests.random_graphs.references import arithmetic, movement, windows

REFERENCES = arithmetic.REFERENCES | movement.REFERENCES | windows.REFERENCES
