"""Children of mmpretrain's registries: ``type='mmpartgcd.X'`` works in any mmpretrain config.

MMEngine imports this module by name and suppresses its exceptions, so it must contain minimal logic.
"""

from mmengine.registry import Registry
from mmpretrain import registry as parent


def _create_child_registry(registry: Registry, layer: str) -> Registry:
    locations = [f'mmpretrain.{layer}', f'mmpartgcd.{layer}']
    return Registry(registry.name, parent=registry, scope='mmpartgcd', locations=locations)


DATASETS = _create_child_registry(parent.DATASETS, 'datasets')
DATA_SAMPLERS = _create_child_registry(parent.DATA_SAMPLERS, 'datasets')
TRANSFORMS = _create_child_registry(parent.TRANSFORMS, 'datasets')
MODELS = _create_child_registry(parent.MODELS, 'models')
HOOKS = _create_child_registry(parent.HOOKS, 'engine')
LOOPS = _create_child_registry(parent.LOOPS, 'engine')
OPTIM_WRAPPERS = _create_child_registry(parent.OPTIM_WRAPPERS, 'engine')
OPTIM_WRAPPER_CONSTRUCTORS = _create_child_registry(parent.OPTIM_WRAPPER_CONSTRUCTORS, 'engine')
PARAM_SCHEDULERS = _create_child_registry(parent.PARAM_SCHEDULERS, 'engine')
METRICS = _create_child_registry(parent.METRICS, 'evaluation')
