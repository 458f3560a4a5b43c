"""Argument parsing, messages and exit codes."""
