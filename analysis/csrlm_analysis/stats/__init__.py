"""Estimates, resampling, and the array types that fits take."""
