"""Validation of config keys against constructor signatures."""

import difflib
import functools
import inspect
from collections.abc import Callable, Collection, Iterable, Mapping

from mmengine.registry import Registry

from .errors import InputError

#: Modules whose classes pass ``**kwargs`` on to their base class and use them for nothing else.
_FORWARDING_MODULES = ('mmpartgcd.', 'mmpretrain.datasets.')


def validate_keys(keys: Iterable[str], valid_keys: Collection[str], name: str) -> None:
    """Raise ``InputError`` if the config entry ``name`` has a key that is not in ``valid_keys``."""
    for key in keys:
        if key not in valid_keys:
            matches = difflib.get_close_matches(key, valid_keys, n=1)
            hint = f'Did you mean {matches[0]!r}?' if matches else f'Valid keys: {", ".join(sorted(valid_keys))}.'
            raise InputError(f'{name} has no key {key!r}. {hint}')


def validate_config_keys(component: Callable, cfg: Mapping, name: str) -> None:
    """Raise ``InputError`` if ``cfg``, the config entry ``name``, has a key that ``component`` does not accept."""
    if (parameter_names := _get_keyword_names(component)) is not None:
        validate_keys((key for key in cfg if key not in ('type', '_scope_')), parameter_names, name)


def resolve_component_type(registry: Registry, cfg: Mapping, name: str) -> Callable:
    """Return the class that the config entry ``name`` selects in ``registry``, after validating its keys."""
    if not isinstance(cfg, Mapping) or 'type' not in cfg:
        raise InputError(f"{name} must be a dict with the key 'type', got {cfg!r}.")
    component = cfg['type']
    if isinstance(component, str):
        with registry.switch_scope_and_registry(cfg.get('_scope_')) as scoped_registry:
            component = scoped_registry.get(component) or registry.get(component)
    if component is None:
        raise InputError(
            f'{name}.type={cfg["type"]!r} is not a registered {registry.name}. Types of this package have the prefix '
            "'mmpartgcd.', and the modules of custom types belong in custom_imports."
        )
    validate_config_keys(component, cfg, name)
    return component


def _get_keyword_names(component: Callable) -> set[str] | None:
    """Return the keyword arguments that ``component`` accepts, or ``None`` if its signature does not determine them."""
    if isinstance(component, functools.partial):  # mmpretrain's wrapper around a torchvision transform
        component = component.keywords.get('transform', component.func)
    if not inspect.isclass(component):
        return None
    names: set[str] = set()
    for base in component.__mro__[:-1]:
        if '__init__' not in vars(base):
            continue
        parameters = list(inspect.signature(vars(base)['__init__']).parameters.values())[1:]
        names |= {each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)}
        if all(each.kind != each.VAR_KEYWORD for each in parameters):
            break
        if not base.__module__.startswith(_FORWARDING_MODULES):
            return None
    return names
