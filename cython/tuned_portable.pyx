"""The portable SIMD variant of the tuned kernel. setup.py sets its compiler flags."""

include "tuned.pxi"
