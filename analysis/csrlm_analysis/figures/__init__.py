"""Panels of numbers, and their rendering with matplotlib."""
