"""The tuned kernel; setup.py gives this build its instruction set."""

include "tuned.pxi"
