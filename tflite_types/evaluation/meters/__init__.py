"""One file for each way to measure outputs. A meter takes one sample at a time."""
