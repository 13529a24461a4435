"""The hook that fits the model's assigner."""

from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch.utils.data import DataLoader

from ...datasets import DiscoveryDataset
from ...models.assigners import Assigner
from ...registry import HOOKS
from ...utils.distributed import broadcast_module_state
from ..feature_extraction import average_unit_views, extract_features, unwrap_model
from ..training_set import get_training_set_loader


def _get_assigner(runner: Runner) -> Assigner | None:
    return getattr(unwrap_model(runner), 'assigner', None)


@HOOKS.register_module()
class AssignerHook(Hook):
    """Fit the assigner to the training images before each evaluation and before the last checkpoint.

    The evaluated images are never clustered unless they are the training images. Testing fits the assigner again,
    so that the reported values follow the assigner's current config and the run's seed.
    """

    def before_train_epoch(self, runner: Runner) -> None:
        if assigner := _get_assigner(runner):
            assigner.reset_anchors()

    def after_train_epoch(self, runner: Runner) -> None:
        if self.is_last_train_epoch(runner):
            self.before_val(runner)

    def before_val(self, runner: Runner) -> None:
        if (assigner := _get_assigner(runner)) and not assigner.is_fitted:
            _fit_assigner(runner, assigner, get_training_set_loader(runner))

    def before_test(self, runner: Runner) -> None:
        if not isinstance(runner.test_dataloader.dataset, DiscoveryDataset):
            self.before_val(runner)
        elif assigner := _get_assigner(runner):
            _fit_assigner(runner, assigner, get_training_set_loader(runner, runner.test_dataloader))

    def after_val_epoch(self, runner: Runner, metrics: dict | None = None) -> None:
        if (assigner := _get_assigner(runner)) and assigner.estimate_up_to and metrics is not None:
            metrics['gcd/estimated_classes'] = len(assigner.categories.unique())
            runner.logger.info(f'Estimated number of classes: {metrics["gcd/estimated_classes"]}')

    after_test_epoch = after_val_epoch


def _fit_assigner(runner: Runner, assigner: Assigner, loader: DataLoader) -> None:
    runner.call_hook('before_extract_features', loader=loader)
    values, labels = extract_features(unwrap_model(runner), loader, assigner.reads)
    assigner.fit(average_unit_views(values), labels, runner.seed)
    broadcast_module_state(assigner)
