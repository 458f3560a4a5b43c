"""Fits on arrays, with no I/O."""
