"""Mending what `check` finds."""
