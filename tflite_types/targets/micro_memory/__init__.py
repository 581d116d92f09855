"""How TFLite Micro fills its arena, and how to fill it better."""
