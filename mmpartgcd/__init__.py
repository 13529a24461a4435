"""Fine-grained category discovery with parts."""

__version__ = '0.2.0'
