"""Building components from configs, and binding their parameters by name."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from ..registry import MODELS
from ..utils.config_keys import validate_config_keys
from ..utils.errors import InputError


@functools.cache
def get_parameter_names(function: Callable) -> tuple[str, ...]:
    """Return the parameter names of ``function``, without ``self``, ``*args`` and ``**kwargs``."""
    return tuple(
        parameter.name
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != 'self' and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    )


def resolve_input_names(consumer: str, reads: Mapping[str, str], *functions: Callable) -> list[list[str]]:
    """Return, for each of ``functions``, the name of the value that each of its parameters receives.

    Args:
        consumer: The component's config key, for error messages.
        reads: Value names by parameter name. Any other parameter receives the value of its own name.
    """
    signatures = [get_parameter_names(function) for function in functions]
    parameters = [name for signature in signatures for name in signature]
    if unknown := sorted(set(reads) - set(parameters)):
        raise InputError(f'{consumer}.reads has unknown keys {unknown}. Expected any of {parameters}.')
    return [[reads.get(name, name) for name in signature] for signature in signatures]


def build_component(cfg: Mapping | None, **defaults: Any) -> Any:
    """Build the registered component that ``cfg`` specifies, or return ``None`` if ``cfg`` is ``None``.

    Args:
        defaults: Values for those parameters that the constructor has and ``cfg`` omits, such as ``in_channels``.
    """
    if cfg is None:
        return None
    if 'type' not in cfg:
        raise InputError(
            f"The component config {dict(cfg)} has no 'type'. Add the key 'type', or check the spelling of the "
            "component's config key."
        )
    component_type = MODELS.get(cfg['type']) if isinstance(cfg['type'], str) else cfg['type']
    if component_type is None:
        raise InputError(
            f"type={cfg['type']!r} is not a registered component. This package's types have the prefix 'mmpartgcd.'."
        )
    validate_config_keys(component_type, cfg, component_type.__name__)
    parameters = get_parameter_names(component_type)
    return MODELS.build(cfg, default_args={name: defaults[name] for name in parameters if name in defaults})
