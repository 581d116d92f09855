"""One file for each kind of output: how to recognize it, and when it counts as ruined."""
