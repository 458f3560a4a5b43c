"""One task of one ensemble."""
