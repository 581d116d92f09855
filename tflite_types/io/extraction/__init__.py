"""Taking weights, label files or the bare model out of a model."""
