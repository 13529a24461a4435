"""Validation of the arguments of timm models, and errors that name the cause of a failed creation."""

import inspect
import re
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import is_dataclass
from typing import Any

import timm
from timm.models import build_model_with_cfg

from ...utils.config_keys import validate_keys
from ...utils.errors import InputError
from ..builder import get_parameter_names

#: Arguments that timm takes from ``**kwargs`` before it calls a model's constructor.
_FACTORY_KEYS = ('features_only', 'feature_cls', 'out_indices', 'pruned', 'use_naflex')
_DOWNLOAD_PACKAGES = ('httpx', 'huggingface_hub')


def format_error(error: Exception) -> str:
    return textwrap.shorten(f'{type(error).__name__}: {error}', 300)


@contextmanager
def wrap_model_creation_errors(
    owner: type, model_name: str, timm_kwargs: Mapping[str, Any], file_option: str
) -> Iterator[None]:
    """Validate ``model_name`` and ``timm_kwargs``, and convert a model creation error to an ``InputError``.

    Args:
        owner: The backbone class that forwards ``timm_kwargs`` to timm.
        file_option: The config key that takes a local weights file.
    """
    is_registered = timm.is_model(model_name)
    if not is_registered and ':' not in model_name:
        raise InputError(f'timm has no model {model_name!r}. See timm.list_models(pretrained=True).')
    model_classes = _get_model_classes(model_name) if is_registered else []
    valid_keys = _get_valid_keys(owner, model_classes)
    description = f'{owner.__name__} with model_name={model_name!r}'
    if model_classes:
        # timm drops arguments that are None, and a constructor with **kwargs may ignore any.
        has_kwargs = any(inspect.getfullargspec(model_class).varkw for model_class in model_classes)
        validate_keys(
            (key for key, value in timm_kwargs.items() if has_kwargs or value is None), valid_keys, description
        )
    try:
        yield
    except Exception as error:
        if match := re.search(r"unexpected keyword argument '(\w+)'", str(error)):
            validate_keys(timm_kwargs.keys() & {match[1]}, valid_keys - {match[1]}, description)
        if isinstance(error, OSError) or type(error).__module__.startswith(_DOWNLOAD_PACKAGES):
            raise InputError(
                f'Cannot load the weights of {model_name} ({format_error(error)}). Check the connection to '
                f'huggingface.co, or pass a local file as {file_option}.'
            ) from error
        raise InputError(f'Cannot create {description} and {dict(timm_kwargs)}: {format_error(error)}') from error


def _get_model_classes(model_name: str) -> list[type]:
    """Return the model classes in the timm module that defines ``model_name``."""
    module = inspect.getmodule(timm.models.model_entrypoint(model_name))
    return [value for value in vars(module).values() if inspect.isclass(value) and hasattr(value, 'forward_features')]


def _get_valid_keys(owner: type, model_classes: list[type]) -> set[str]:
    """Return the parameters of ``owner``, of timm's factories, and of ``model_classes`` and their config classes."""
    modules = [inspect.getmodule(model_class) for model_class in model_classes]
    config_classes = [value for module in modules for value in vars(module).values() if is_dataclass(value)]
    classes = [
        base for each in (owner, *model_classes, *filter(inspect.isclass, config_classes)) for base in each.__mro__
    ]
    functions = (timm.create_model, build_model_with_cfg, *(each.__init__ for each in classes))  # type: ignore[misc]
    return {*_FACTORY_KEYS, *(name for function in functions for name in get_parameter_names(function))}
