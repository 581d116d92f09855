"""What the shape rules of operators are written with."""
