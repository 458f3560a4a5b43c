"""The HDF5 result file."""
