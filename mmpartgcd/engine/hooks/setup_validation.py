"""Validation of MMEngine and mmpretrain options before the first training step."""

from mmengine.hooks import CheckpointHook, EarlyStoppingHook, EMAHook, Hook
from mmengine.runner import EpochBasedTrainLoop, Runner
from mmpretrain.engine import VisualizationHook

from ...models import CategoryDiscoverer, PartClassifier
from ...models.states import AlternatingPhase
from ...registry import HOOKS
from ...utils.errors import InputError
from ..feature_extraction import unwrap_model
from ..loops import FitOnlyTrainLoop
from ..training_context import RunnerContext
from .method_state import validate_epoch_tracking
from .warm_start import WarmStartHook

_HIDDEN_LABELS = 'In category discovery, validation metrics are computed from the hidden labels, so'


@HOOKS.register_module()
class SetupValidationHook(Hook):
    """Raise ``InputError`` for an upstream option that would crash, leak hidden labels or silently alter training."""

    priority = 'HIGHEST'

    def before_run(self, runner: Runner) -> None:
        if not isinstance(unwrap_model(runner), CategoryDiscoverer | PartClassifier):
            return
        _validate_visualization(runner)
        if not isinstance(runner.optim_wrapper, dict | None):  # the Runner builds it only in train()
            self.validate_training_setup(runner)

    def validate_training_setup(self, runner: Runner) -> None:
        """Validate the training options of ``runner``. ``train`` also calls this before the first of two stages."""
        model = unwrap_model(runner)
        if not isinstance(model, CategoryDiscoverer | PartClassifier):
            return
        validate_epoch_tracking(runner)
        _validate_epoch_length(runner)
        _validate_global_batch_size(runner)
        _validate_model_selection(runner)
        _validate_checkpoint_interval(runner)
        _validate_ema(runner)
        if (phase := model.states.find_state(AlternatingPhase)) is not None:
            phase.before_train(RunnerContext(runner))  # it only checks the period against the epoch length


def _find_hooks[HookType](runner: Runner, hook_type: type[HookType]) -> list[HookType]:
    return [hook for hook in runner.hooks if isinstance(hook, hook_type)]


def _validate_epoch_length(runner: Runner) -> None:
    loader = runner.train_dataloader
    if len(loader) == 0:
        raise InputError(
            f'train_dataloader.batch_size={loader.batch_size} exceeds the {len(loader.sampler)} images per '
            'process and epoch. Lower train_dataloader.batch_size.'
        )


def _validate_global_batch_size(runner: Runner) -> None:
    """Raise ``InputError`` if ``runner`` has several processes and ``split_global_batch`` was not applied.

    The global batch size would otherwise be multiplied by the process count.
    """
    if runner.world_size == 1 or not runner.cfg.get('split_global_batch'):
        return
    if isinstance(runner.train_loop, FitOnlyTrainLoop):
        return
    batch_size = runner.train_dataloader.batch_size
    if batch_size == (runner.auto_scale_lr or {}).get('base_batch_size'):
        raise InputError(
            f'The recipe has a global batch size of {batch_size}, but each of {runner.world_size} processes would '
            f'load train_dataloader.batch_size={batch_size} images, {batch_size * runner.world_size} in total. Use '
            'tools/dist_train.sh, or set train_dataloader.batch_size to the size per process. '
            'split_global_batch=False accepts the larger batch.'
        )


def _validate_model_selection(runner: Runner) -> None:
    selecting_hooks = [hook for hook in _find_hooks(runner, CheckpointHook) if hook.save_best is not None]
    if not isinstance(unwrap_model(runner), CategoryDiscoverer):
        is_automatic = runner.val_loop and any('auto' in hook.key_indicators for hook in selecting_hooks)
        if is_automatic and any(metric.prefix == 'parts' for metric in runner.val_evaluator.metrics):
            raise InputError(
                "default_hooks.checkpoint.save_best='auto' is ambiguous for part metrics. Name the metric and its "
                "direction, such as save_best='parts/nmi' and rule='greater'."
            )
        return
    if selecting_hooks:
        raise InputError(
            f'{_HIDDEN_LABELS} default_hooks.checkpoint.save_best must be None, got {selecting_hooks[0].save_best!r}.'
        )
    if _find_hooks(runner, EarlyStoppingHook):
        raise InputError(f'{_HIDDEN_LABELS} EarlyStoppingHook is not allowed in custom_hooks or default_hooks.')
    schedulers = runner.param_schedulers or []
    for group in schedulers.values() if isinstance(schedulers, dict) else [schedulers]:
        if any(getattr(scheduler, 'need_val_args', False) for scheduler in group):
            raise InputError(
                f'{_HIDDEN_LABELS} param_scheduler must not depend on validation metrics, got '
                f'{[type(scheduler).__name__ for scheduler in group]}.'
            )


def _validate_checkpoint_interval(runner: Runner) -> None:
    is_epoch_based = isinstance(runner.train_loop, EpochBasedTrainLoop)
    if is_epoch_based and not all(hook.by_epoch for hook in _find_hooks(runner, CheckpointHook)):
        raise InputError(
            'default_hooks.checkpoint.by_epoch must be True, got False: an epoch-based loop cannot resume within an '
            'epoch.'
        )


def _validate_ema(runner: Runner) -> None:
    if not _find_hooks(runner, EMAHook):
        return
    if isinstance(runner.train_loop, FitOnlyTrainLoop):
        raise InputError('EMAHook requires optimizer steps, but train_cfg.type is FitOnlyTrainLoop. Remove the hook.')
    model = unwrap_model(runner)
    if getattr(model, 'assigner', None) is not None:
        raise InputError(
            'EMAHook does not support model.assigner, which is fitted to the unaveraged weights. Expected None, got a '
            f'{type(model.assigner).__name__}.'
        )
    if any(hook.centre for hook in _find_hooks(runner, WarmStartHook)):
        raise InputError(
            'EMAHook does not support warm_start.centre=True: the hook copies the model before the feature mean is '
            'computed.'
        )
    if names := [name for name, state in model.states.items() if state is not model.states.progress]:
        raise InputError(f'EMAHook does not support model.states.{names[0]}, which EMAHook does not update.')


def _validate_visualization(runner: Runner) -> None:
    if not any(hook.enable for hook in _find_hooks(runner, VisualizationHook)):
        return
    if isinstance(unwrap_model(runner), CategoryDiscoverer):
        raise InputError(
            'VisualizationHook requires one image per sample, but category discovery loads lists of views or cached '
            'tokens. Use mmpartgcd.PartOverlayHook instead.'
        )
    if not hasattr(runner.visualizer, 'visualize_cls'):
        raise InputError(
            "VisualizationHook requires visualizer=dict(type='UniversalVisualizer'), got a "
            f'{type(runner.visualizer).__name__}.'
        )
    class_count = len((runner.visualizer.dataset_meta or {}).get('classes') or ())
    if 0 < class_count < (runner.cfg.model.get('head') or {}).get('num_classes', 0):
        raise InputError(
            f'VisualizationHook requires model.head.num_classes={class_count}, the class count of the data, got '
            f'{runner.cfg.model["head"]["num_classes"]}.'
        )
