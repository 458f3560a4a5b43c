"""Estimates from result files and text tables."""
