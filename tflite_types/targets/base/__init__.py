"""What targets and their rules are made of."""
