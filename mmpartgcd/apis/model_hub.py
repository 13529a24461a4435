"""Adds this package's models to mmpretrain's ``list_models`` and ``get_model`` when it is imported."""

import functools
from typing import Any

from mmpretrain.apis import ModelHub

from ..datasets.split import read_benchmark_split
from ..utils.files import PACKAGE_DATA_DIRECTORY

_register_mmpretrain_models = ModelHub._register_mmpretrain_models
_get_original_metainfo = ModelHub.get


@functools.cache
def _register_all_models() -> None:
    _register_mmpretrain_models()
    ModelHub.register_model_index(PACKAGE_DATA_DIRECTORY / 'model-index.yml', config_prefix=PACKAGE_DATA_DIRECTORY)


def _get_metainfo(model_name: str) -> Any:
    """Return the ``ModelHub`` entry of ``model_name``, with ``num_known`` set from the benchmark split.

    Training would read that value from the dataset.
    """
    metainfo = _get_original_metainfo(model_name)
    cfg = metainfo.config
    if cfg and cfg.model.get('type') == 'mmpartgcd.CategoryDiscoverer' and cfg.model.get('num_known', 0) is None:
        cfg.model.num_known = len(read_benchmark_split(cfg.train_dataloader.dataset.known)['known'])
    return metainfo


# ModelHub has no plugin mechanism. Extending its lazy registration keeps the metafiles unparsed until a lookup.
ModelHub._register_mmpretrain_models = staticmethod(_register_all_models)
ModelHub.get = staticmethod(_get_metainfo)
