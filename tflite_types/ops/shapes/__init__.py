"""Working out shapes, and the small values that they depend on, without a runtime."""
