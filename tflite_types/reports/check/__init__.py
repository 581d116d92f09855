"""`check`: the findings for a target, and for what the user requires."""
