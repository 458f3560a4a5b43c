"""The csrlm-analyze command: argument parsing and printing."""
