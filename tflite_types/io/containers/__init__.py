"""The files that hold models: bundles, .litertlm files and C source."""
