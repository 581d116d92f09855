"""Finding what several operators do together, such as decoding a weight or normalizing."""
