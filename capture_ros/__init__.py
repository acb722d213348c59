"""Tells a robot how far to trust its models, with finite-sample guarantees."""

from pkgutil import extend_path

# Lets a source tree see the `msg`, `srv` and `action` modules that colcon generates.
__path__ = extend_path(__path__, __name__)
__version__ = "0.1.0"
