"""What is wrong with a model on a target, found without running it."""
