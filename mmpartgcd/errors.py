"""The exception that the public API raises for invalid data, weights or settings."""

from .utils.errors import InputError

__all__ = ['InputError']
