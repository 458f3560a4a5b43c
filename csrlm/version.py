"""The version of csrlm."""

__version__ = "0.1.0"
