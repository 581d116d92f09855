"""`optimize`: trying rewrites in turn, to find the best one within some budgets."""
