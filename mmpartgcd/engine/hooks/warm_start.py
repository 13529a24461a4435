"""Data-dependent initialization of a model's weights."""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch import Tensor

from ...clustering import run_kmeans
from ...models import CategoryDiscoverer
from ...models.builder import build_component
from ...models.necks import compute_neck_outputs
from ...registry import HOOKS
from ...structures import DataInit
from ...utils.distributed import broadcast_module_state
from ...utils.errors import InputError
from ..feature_extraction import extract_features, iter_batches, unwrap_model
from ..training_set import get_training_set_loader


@HOOKS.register_module()
class WarmStartHook(Hook):
    """Initializes the neck, the feature mean and the head from training data, in that order.

    It does nothing in a run that loads a checkpoint.

    Args:
        neck: Fit a neck that implements ``DataInit``, and then its pooling, to ``num_images`` training images.
        prototypes: Initialize the head's prototypes at cluster centers. The papers initialize them randomly.
        num_images: The size of the random sample for ``neck`` and ``centre``. By default, the neck's
            ``num_init_images``, or else 256.
        assigner: Config of the assigner that finds those clusters. By default, semi-supervised k-means.
        centre: Compute the mean feature of the sample, which the model then subtracts from every feature.
    """

    def __init__(
        self,
        neck: bool = True,
        prototypes: bool = False,
        num_images: int | None = None,
        assigner: dict | None = None,
        centre: bool = False,
    ) -> None:
        if num_images is not None and num_images < 1:
            raise InputError(f'warm_start.num_images must be at least 1, got {num_images}.')
        if assigner and (fixed_keys := {'num_classes', 'estimate_up_to', 'reads'} & set(assigner)):
            raise InputError(
                f"warm_start.assigner must not set {min(fixed_keys)}: the warm start clusters 'features' into "
                'model.num_classes.'
            )
        self.neck = neck
        self.prototypes = prototypes
        self.num_images = num_images
        self.assigner = assigner
        self.centre = centre
        self.is_loaded = False

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        self.is_loaded = True

    @torch.no_grad()
    def before_train(self, runner: Runner) -> None:
        if self.is_loaded:
            return
        model = unwrap_model(runner).eval()
        if self.centre and not isinstance(model, CategoryDiscoverer):
            raise InputError(f'warm_start.centre requires a CategoryDiscoverer, got a {type(model).__name__}.')
        if self.neck and isinstance(model.neck, DataInit):
            self._init_neck(runner)
        if self.centre:
            features = [compute_neck_outputs(model.neck, stages)['features'] for stages in self._iter_stages(runner)]
            model.centring.init_from_data(torch.cat(features))
            broadcast_module_state(model.centring)
        if self.prototypes and hasattr(model.head, 'init_from_data'):
            self._init_head(runner)

    def _init_neck(self, runner: Runner) -> None:
        neck = unwrap_model(runner).neck
        neck.init_from_data(self._iter_stages(runner), runner.seed)
        broadcast_module_state(neck)
        if hasattr(neck, 'init_pooling_from_data'):
            neck.init_pooling_from_data(self._iter_stages(runner))
            broadcast_module_state(neck)

    def _init_head(self, runner: Runner) -> None:
        model, loader = unwrap_model(runner), get_training_set_loader(runner)
        runner.call_hook('before_extract_features', loader=loader)
        views, labels = extract_features(model, loader, 'features')
        features = views[:, 0]
        model.head.init_from_data(features, self._cluster_features(features, labels, model.num_classes, runner.seed))
        broadcast_module_state(model.head)

    def _iter_stages(self, runner: Runner) -> Iterator[tuple]:
        """Yield the backbone outputs for batches of ``num_images`` random images of ``runner.train_dataloader``.

        Only the first view is encoded, so that the row order does not depend on the batch size.
        """
        model, loader = unwrap_model(runner), runner.train_dataloader
        num_images = self.num_images or getattr(model.neck, 'num_init_images', None) or 256
        indices = np.random.default_rng(runner.seed).permutation(len(loader.dataset))[:num_images]
        for batch in iter_batches(model, loader, indices.tolist(), runner.seed):
            yield model.backbone(batch['inputs'][: len(batch['data_samples'])])

    def _cluster_features(self, features: Tensor, labels: Tensor, num_clusters: int, seed: int) -> Tensor:
        if self.assigner is None:
            return run_kmeans(F.normalize(features, dim=1), num_clusters, labels, seed=seed, candidates=6).clusters
        assigner = build_component(self.assigner, num_classes=num_clusters)
        assigner.fit(features, labels, seed)
        return labels.where(labels >= 0, assigner(features).argmax(dim=1))
