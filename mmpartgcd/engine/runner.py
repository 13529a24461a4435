"""The Runner of the ``mmpartgcd`` commands."""

import math
from typing import Any

from mmengine.optim import OptimWrapper, OptimWrapperDict
from mmengine.runner import CheckpointLoader, Runner
from mmengine.runner.checkpoint import _load_checkpoint_to_model

from ..utils.checkpoints import load_checkpoint
from ..utils.errors import InputError
from ..utils.main_process import call_on_main_process

_SCALING_RULES = {'linear': float, 'sqrt': math.sqrt}


def read_checkpoint(source: str) -> dict:
    """Read the checkpoint at ``source``.

    A path or HTTP URL is loaded without executing pickled code. Other schemes, such as ``s3://``, are delegated to
    MMEngine.
    """
    has_other_scheme = '://' in source and not source.startswith(('http://', 'https://'))
    return CheckpointLoader.load_checkpoint(source, 'cpu') if has_other_scheme else load_checkpoint(source)


class SafeRunner(Runner):
    """A Runner whose ranks all load rank 0's checkpoint, and which supports ``auto_scale_lr.rule='sqrt'``."""

    #: A checkpoint in memory, which is loaded in place of the config's ``load_from``.
    initial_checkpoint: dict | None = None

    def load_or_resume(self) -> None:
        if self.initial_checkpoint is not None and not self._has_loaded:
            self._apply_checkpoint(self.initial_checkpoint)
        super().load_or_resume()

    def load_checkpoint(self, filename: str, map_location: Any = 'cpu', strict: bool = False, **kwargs: Any) -> dict:  # type: ignore[override]
        """Load ``filename`` into the model and return it. Its tensors stay on the CPU for any ``map_location``."""
        checkpoint = call_on_main_process(read_checkpoint, str(filename))
        self._apply_checkpoint(checkpoint, strict, **kwargs)
        self.logger.info(f'Loaded the checkpoint {filename}')
        return checkpoint

    def _apply_checkpoint(self, checkpoint: dict, strict: bool = False, **kwargs: Any) -> None:
        """Pass ``checkpoint`` to the hooks, and load it into the model."""
        self.call_hook('after_load_checkpoint', checkpoint=checkpoint)
        _load_checkpoint_to_model(getattr(self.model, 'module', self.model), checkpoint, strict, **kwargs)
        self._has_loaded = True

    def scale_lr(self, optim_wrapper: OptimWrapper, auto_scale_lr: dict | None = None) -> None:
        """Multiply the learning rates of ``optim_wrapper`` by ``rule(global batch size / base_batch_size)``.

        ``rule`` and ``base_batch_size`` are keys of ``auto_scale_lr``.
        """
        if not auto_scale_lr or not auto_scale_lr.get('enable'):
            return
        rule = auto_scale_lr.get('rule', 'linear')
        if rule not in _SCALING_RULES:
            raise InputError(f'auto_scale_lr.rule={rule!r} must be one of {list(_SCALING_RULES)}.')
        global_batch_size = self.world_size * self._train_dataloader['batch_size']  # type: ignore[index]
        factor = _SCALING_RULES[rule](global_batch_size / auto_scale_lr['base_batch_size'])
        self.logger.info(f'Scaling the learning rates by {factor:.4g} for a global batch size of {global_batch_size}.')
        wrappers = optim_wrapper.values() if isinstance(optim_wrapper, OptimWrapperDict) else [optim_wrapper]
        for wrapper in wrappers:
            for group in wrapper.param_groups:
                group['lr'] *= factor

    def dump_config(self) -> None:
        """Skip the dump: ``self.cfg`` is machine-specific, so ``build_runner`` saves the portable config."""
