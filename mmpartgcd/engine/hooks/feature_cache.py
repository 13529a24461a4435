"""Attaching feature caches to the data loaders."""

from weakref import WeakSet

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch.utils.data import DataLoader

from ...datasets import DiscoveryDataset
from ...registry import HOOKS
from ...utils.cache_store import CacheStore
from ...utils.errors import InputError
from ...utils.image_decoding import ImageDecodeError
from ..device_images import DeviceImages
from ..feature_cache import FeatureCache
from ..feature_extraction import unwrap_model
from ..view_cache import DeviceFeatureCache, ViewCache


@HOOKS.register_module()
class FeatureCacheHook(Hook):
    """Cache the trunk's output for the evaluation images and, on request, for training views.

    The evaluation cache is optional: if it cannot be created, evaluation runs without it.

    Args:
        train_views: The number of augmented views to cache per training image. 0 selects live augmentation.
        root: The parent directory of the caches on disk. By default ``mmpartgcd/banks`` in the user's cache directory.
        enabled: If false, nothing is cached, not even for evaluation.
        on_device: Whether to hold a cache in the memory of the model's device, and not on disk. By default, on a
            GPU that has twice the cache's size free.
        max_gb: The limit on the total size of ``root``, by default ``$MMPARTGCD_CACHE_MAX_GB`` or 30. Least recently
            used caches are evicted to meet it. Only training views may exceed it, and evaluation never evicts
            such a cache.
        device_images: With live augmentation, hold the resized training images on the model's device, and crop and
            flip them there. It is off by default because it has not run on a GPU.
    """

    priority = 'HIGH'

    def __init__(
        self,
        train_views: int = 0,
        root: str | None = None,
        enabled: bool = True,
        on_device: bool | None = None,
        max_gb: float | None = None,
        device_images: bool = False,
    ) -> None:
        self.train_views = train_views
        self.store = CacheStore(root, max_gb)
        self.enabled = enabled
        self.on_device = on_device
        self.device_images = device_images
        #: The datasets that cannot be cached, or whose optional cache failed, which is not attempted again.
        self._uncached_datasets: WeakSet[DiscoveryDataset] = WeakSet()

    def before_train(self, runner: Runner) -> None:
        if self.train_views:
            if not isinstance(runner.train_dataloader.dataset, DiscoveryDataset):
                raise InputError(
                    '--num-cached-views requires a DiscoveryDataset, got a '
                    f'{type(runner.train_dataloader.dataset).__name__} as train_dataloader.dataset. Remove the option.'
                )
            self._attach_cache(runner, runner.train_dataloader, self.train_views, required=True)
        elif self.device_images:
            model, loader = unwrap_model(runner), runner.train_dataloader
            DeviceImages(model, loader).attach_to_dataset(model, loader.dataset)

    def before_extract_features(self, runner: Runner, loader: DataLoader) -> None:
        self._attach_cache(runner, loader, 1, required=False)

    def before_val(self, runner: Runner) -> None:
        self.before_extract_features(runner, runner.val_dataloader)

    def before_test(self, runner: Runner) -> None:
        self.before_extract_features(runner, runner.test_dataloader)

    def _attach_cache(self, runner: Runner, loader: DataLoader, num_views: int, required: bool) -> None:
        model, dataset = unwrap_model(runner), loader.dataset
        if not self.enabled or not isinstance(dataset, DiscoveryDataset) or dataset.cache_layout is not None:
            return
        if dataset in self._uncached_datasets:
            return
        if model.prompt is not None or model.backbone.trunk_depth == 0:
            runner.logger.info('Training changes the input of every block, so no views are cached.')
            self._uncached_datasets.add(dataset)
            return

        cache: ViewCache = DeviceFeatureCache(model, dataset, num_views)
        is_on_device = self._should_use_device(torch.device(model.data_preprocessor.device), cache.size_bytes)
        try:
            if not is_on_device:
                cache = FeatureCache(self.store, model, dataset, num_views)
                cache.reserve_directory(required)
            cache.encode_missing_views(model, loader)
        except (InputError, OSError, torch.OutOfMemoryError) as error:
            # Files that filled the disk or the quota would make the next checkpoint fail.
            if isinstance(cache, FeatureCache):
                cache.discard_files()
            if isinstance(error, ImageDecodeError):
                raise
            message = (
                f'Cannot create the feature cache in {"device memory" if is_on_device else self.store.root}, which '
                f'takes {cache.size_bytes / 1e9:.2f} GB for {num_views} view(s): {str(error).rstrip(".")}.'
            )
            if required:
                raise InputError(
                    f'{message} Set --cache-dir to another directory, or disable the feature cache with '
                    '--num-cached-views 0.'
                ) from error
            runner.logger.warning(f'{message} Evaluating without it, which is slower.')
            self._uncached_datasets.add(dataset)
        else:
            cache.attach_to_dataset(model, dataset)

    def _should_use_device(self, device: torch.device, size_bytes: int) -> bool:
        if self.on_device is not None:
            return self.on_device
        return device.type == 'cuda' and 2 * size_bytes < torch.cuda.mem_get_info(device)[0]
