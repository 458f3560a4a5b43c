"""The job, its parser and its validation."""
