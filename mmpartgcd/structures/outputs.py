"""Declarations of the named values that flow from a model's components to its losses."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any

from ..utils.errors import InputError

#: An integer is an exact size and a string names a size that is known only at run time. A leading ``'B'`` marks a
#: tensor with one row per sample, which is gathered from all ranks. ``()`` is a scalar tensor or a Python number.
Shape = tuple[int | str, ...]


def add_prefix[Value](prefix: str, values: Mapping[str, Value]) -> dict[str, Value]:
    """Return ``values`` with each key ``name`` changed to ``<prefix>_<name>``."""
    return {f'{prefix}_{name}': value for name, value in values.items()}


def format_suggestion(name: str, candidates: Iterable[str]) -> str:
    """Return a sentence that names the candidate closest to ``name``, or ``''`` if none is close."""
    matches = difflib.get_close_matches(name, list(candidates), n=1)
    return f' Did you mean {matches[0]!r}?' if matches else ''


class DataFlow:
    """A registry of the named values in a training step, with their ``shapes`` and ``producers`` by name."""

    def __init__(self) -> None:
        self.shapes: dict[str, Shape] = {}
        self.producers: dict[str, str] = {}

    def declare_outputs(self, producer: str, shapes: Mapping[str, Shape]) -> None:
        """Record ``shapes`` as the outputs of ``producer``, a config key. Raise ``InputError`` for a duplicate name."""
        for name, shape in shapes.items():
            if name in self.shapes:
                raise InputError(
                    f'{self.producers[name]} and {producer} both provide {name!r}. Expected one producer per output; '
                    f'remove {self.producers[name]} or {producer}.'
                )
            self.shapes[name] = tuple(shape)
            self.producers[name] = producer

    def require_inputs(self, consumer: str, names: Iterable[str]) -> None:
        """Raise ``InputError`` unless all ``names`` that ``consumer``, a config key, reads have been declared."""
        for name in names:
            if name not in self.shapes:
                raise InputError(
                    f'{consumer} reads {name!r}, which no component provides.{format_suggestion(name, self.shapes)} '
                    f'Available: {self.format_shapes()}. Add the neck, head or state that provides {name!r}.'
                )

    def format_shapes(self) -> str:
        return ', '.join(f'{name} {format_shape(shape)}' for name, shape in sorted(self.shapes.items()))

    def is_per_sample(self, name: str) -> bool:
        return self.shapes[name][:1] == ('B',)

    def get_validated_value(self, name: str, values: Mapping[str, Any]) -> Any:
        """Return ``values[name]``. Raise ``InputError`` if it is missing or does not have its declared shape."""
        producer, expected = self.producers[name], self.shapes[name]
        if name not in values:
            raise InputError(f'A loss or state reads {name!r}, but {producer} did not provide it in this step.')
        actual = tuple(getattr(values[name], 'shape', ()))
        if len(actual) != len(expected) or any(
            isinstance(size, int) and size != actual_size for size, actual_size in zip(expected, actual, strict=True)
        ):
            raise InputError(f'{producer} declares {name!r} with shape {format_shape(expected)}, got {actual}.')
        return values[name]


def format_shape(shape: Shape) -> str:
    """Format ``shape`` as a parenthesized list, such as ``(B, T, 768)``."""
    return f'({", ".join(map(str, shape))})'
