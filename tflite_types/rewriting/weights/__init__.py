"""Storing weights in another type, from any present form."""
