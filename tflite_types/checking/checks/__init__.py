"""The checks behind `examine`, by subject. Each reports into a `Findings`."""
