"""`inspect`: what a model holds, and what it costs to run."""
