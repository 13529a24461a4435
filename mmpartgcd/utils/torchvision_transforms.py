"""Building ``torchvision.transforms.v2`` transforms from configs.

mmpretrain registers only the v1 transforms, which operate on a results dict and cannot be nested.
"""

from collections.abc import Sequence
from typing import Any

from torchvision.transforms import v2

from .config_keys import validate_config_keys
from .errors import InputError


def build_torchvision_transforms(configs: Sequence[dict]) -> list[Any]:
    """Build a transform from each of ``configs``, including nested ``transforms``.

    An example entry is ``dict(type='torchvision/RandomCrop', size=448)``.
    """
    transforms = []
    for arguments in map(dict, configs):
        type_name = arguments.pop('type', '')
        transform_class = getattr(v2, type_name.removeprefix('torchvision/'), None)
        if transform_class is None:
            raise InputError(f'type={type_name!r} is not a transform of torchvision.transforms.v2.')
        validate_config_keys(transform_class, arguments, type_name)
        if 'transforms' in arguments:
            arguments['transforms'] = build_torchvision_transforms(arguments['transforms'])
        transforms.append(transform_class(**arguments))
    return transforms
