"""Initialization of a two-stage method's second stage."""

from collections.abc import Sequence

from mmengine.hooks import Hook
from mmengine.runner import Runner

from ...registry import HOOKS
from ...utils.errors import InputError
from ..feature_extraction import unwrap_model
from .checkpoint import get_max_epochs, validate_classes

_USAGE_HINT = 'Set load_from to the last checkpoint of a first stage, or omit it and use tools/train.py.'


@HOOKS.register_module()
class SecondStageHook(Hook):
    """Require training to start from the last checkpoint of a first stage on the same classes.

    Args:
        new_module: The module that the first stage may lack, which then keeps its initialization.
        reinitialized_modules: Modules that keep their initialization even if the first stage has them.
    """

    priority = 'HIGHEST'

    def __init__(self, new_module: str = 'prompt', reinitialized_modules: Sequence[str] = ()) -> None:
        self.new_prefix = f'{new_module}.'
        self.reinitialized_prefixes = tuple(f'{name}.' for name in reinitialized_modules)
        self.is_loaded = False

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        self.is_loaded = True
        is_training = not isinstance(runner.optim_wrapper, dict)  # the Runner builds it only in train()
        if runner.cfg.get('resume') or not is_training:
            return
        max_epochs = get_max_epochs(checkpoint)
        if max_epochs is None or checkpoint['meta']['epoch'] < max_epochs or checkpoint['meta']['iter'] == 0:
            raise InputError(
                'load_from is not the last checkpoint of a training run: it has '
                f'epoch={checkpoint.get("meta", {}).get("epoch")}, iter={checkpoint.get("meta", {}).get("iter")} and '
                f'max_epochs={max_epochs}. {_USAGE_HINT}'
            )
        validate_classes(runner, checkpoint)
        state_dict = checkpoint['state_dict']
        for name in [name for name in state_dict if name.startswith(self.reinitialized_prefixes)]:
            del state_dict[name]
        for name, value in unwrap_model(runner).state_dict().items():
            is_new = name.startswith(self.new_prefix) and name not in state_dict
            if is_new or name.startswith(self.reinitialized_prefixes):
                state_dict[name] = value

    def before_train(self, runner: Runner) -> None:
        if not self.is_loaded:
            raise InputError(
                'This method requires a trained model as its initialization, got '
                f'load_from={runner.cfg.get("load_from")!r}. {_USAGE_HINT}'
            )
