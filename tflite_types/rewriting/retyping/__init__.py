"""Planning a change of type, completing integer operands, and carrying the plan out."""
