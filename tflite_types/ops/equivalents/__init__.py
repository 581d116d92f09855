"""Other operators that compute the same: simpler ones, or ones that a target has."""
