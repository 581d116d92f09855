"""Keeping metadata true of a model that has changed."""
