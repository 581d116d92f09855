"""The limits of one runtime's kernels that types do not show. Those of all are in `base`."""
