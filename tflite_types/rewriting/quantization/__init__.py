"""Quantizing with samples: make a plan, refine it, search for one within budget, apply it."""
