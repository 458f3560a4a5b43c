"""Compute back ends."""

from pkgutil import extend_path

# At the root of a checkout this directory shadows an installed copy, which holds the compiled modules.
__path__ = extend_path(__path__, __name__)
