"""Repairing what `check` finds."""
