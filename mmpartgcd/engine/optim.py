"""Optimizer wrappers and their constructors."""

import math
from collections import defaultdict
from contextlib import AbstractContextManager
from typing import Any

import torch
from mmengine.optim import DefaultOptimWrapperConstructor, OptimWrapper, OptimWrapperDict, build_optim_wrapper
from torch import Tensor, nn

from ..models.states import AlternatingPhase
from ..registry import OPTIM_WRAPPER_CONSTRUCTORS, OPTIM_WRAPPERS
from ..utils.config_keys import validate_keys
from ..utils.errors import InputError

_PARAMWISE_KEYS = (
    *('custom_keys', 'bypass_duplicate', 'force_default_settings', 'bias_lr_mult', 'dcn_offset_lr_mult'),
    *('bias_decay_mult', 'norm_decay_mult', 'dwconv_decay_mult', 'flat_decay_mult'),
)


@OPTIM_WRAPPERS.register_module()
class FiniteCheckOptimWrapper(OptimWrapper):
    """Raise an InputError on a non-finite loss or gradient, without applying that step to the weights.

    Reading a value synchronizes the host with the device. So when ``DeferredRuntimeInfoHook`` defers the checks,
    a fused optimizer skips the non-finite step and all later ones on the device, and :meth:`check_pending_steps`
    raises the error at the next log interval. The arguments are those of ``OptimWrapper``.
    """

    _is_deferred = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._accumulated_loss: Tensor | None = None
        #: The 1-based iteration and the (loss, gradient norm) of each step that has not been checked.
        self._pending_steps: list[tuple[int, Tensor]] = []
        self._found_non_finite: Tensor | bool = False

    def defer_checks(self) -> None:
        """Disable the per-step finiteness check. The caller must call :meth:`check_pending_steps`."""
        self._is_deferred = True

    def backward(self, loss: Tensor, **kwargs: Any) -> None:
        previous_loss = self._accumulated_loss
        self._accumulated_loss = loss.detach() if previous_loss is None else previous_loss + loss.detach()
        super().backward(loss, **kwargs)

    def clip_gradients(self, param_groups: list[dict]) -> Tensor:
        """Apply ``clip_grad`` to ``param_groups``, and return the norm of their gradients before clipping."""
        parameters = [value for group in param_groups for value in group['params'] if value.grad is not None]
        if self.clip_grad_kwargs and self.clip_func is torch.nn.utils.clip_grad_norm_:
            return self.clip_func(parameters, **self.clip_grad_kwargs)
        norm = torch.nn.utils.get_total_norm([parameter.grad for parameter in parameters])
        if self.clip_grad_kwargs:
            self.clip_func(parameters, **self.clip_grad_kwargs)
        return norm

    def step(self, **kwargs: Any) -> None:
        loss, self._accumulated_loss = self._accumulated_loss, None
        assert loss is not None
        gradient_norm = self.clip_gradients(self.optimizer.param_groups)
        loss_and_norm = torch.stack([loss, gradient_norm.to(loss)])
        self._pending_steps.append((self.message_hub.get_info('iter', 0) + 1, loss_and_norm))
        if self._is_deferred and self.optimizer.defaults.get('fused'):
            self._found_non_finite = ~loss_and_norm.isfinite().all() | self._found_non_finite
            self.optimizer.found_inf = self._found_non_finite.float()
        else:
            self.check_pending_steps()
        self.optimizer.step(**kwargs)

    def check_pending_steps(self) -> None:
        """Check the steps since the last call, and log their gradient norms, with one device synchronization."""
        if not self._pending_steps:
            return
        iterations, values = zip(*self._pending_steps, strict=True)
        self._pending_steps = []
        for iteration, (loss, norm) in zip(iterations, torch.stack(values).tolist(), strict=True):
            if not math.isfinite(loss + norm):
                raise InputError(
                    f'The {"gradient" if math.isfinite(loss) else "loss"} is not finite at step {iteration}. '
                    'The weights and the saved checkpoints are unchanged. '
                    'Lower optim_wrapper.optimizer.lr, or set model.precision=fp32.'
                )
            if self.clip_grad_kwargs:
                self.message_hub.update_scalar('train/grad_norm', norm)


@OPTIM_WRAPPERS.register_module()
class SetwiseClipOptimWrapper(FiniteCheckOptimWrapper):
    """Apply ``clip_grad`` separately to each ``clip_set`` that ``paramwise_cfg.custom_keys`` assigns."""

    def clip_gradients(self, param_groups: list[dict]) -> Tensor:
        groups_by_set = defaultdict(list)
        for group in param_groups:
            groups_by_set[group.get('clip_set')].append(group)
        norms = list(map(super().clip_gradients, groups_by_set.values()))
        return torch.nn.utils.get_total_norm(norms)


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class TrainableParamsOptimWrapperConstructor(DefaultOptimWrapperConstructor):
    """``DefaultOptimWrapperConstructor``, skipping frozen modules instead of warning about each of their parameters."""

    def _validate_cfg(self) -> None:
        """Validate ``paramwise_cfg``, and reject unknown keys, which MMEngine ignores."""
        super()._validate_cfg()
        validate_keys(self.paramwise_cfg, _PARAMWISE_KEYS, 'optim_wrapper.paramwise_cfg')
        group_keys = {'lr_mult', 'decay_mult', 'clip_set', 'lr', 'weight_decay', 'momentum', 'betas', 'eps'}
        for name, options in self.paramwise_cfg.get('custom_keys', {}).items():
            validate_keys(options, group_keys | set(self.optimizer_cfg), f'paramwise_cfg.custom_keys[{name!r}]')

    def add_params(self, params: list[dict], module: nn.Module, *args: Any, **kwargs: Any) -> None:
        if any(parameter.requires_grad for parameter in module.parameters()):
            super().add_params(params, module, *args, **kwargs)


class AlternatingOptimWrapper(OptimWrapperDict):
    """A dict of optimizer ``wrappers`` in which only the one that ``phase`` selects updates its parameters.

    The gradients of the other wrappers are discarded.
    """

    def __init__(self, phase: AlternatingPhase, **wrappers: OptimWrapper) -> None:
        super().__init__(**wrappers)
        self.phase = phase

    @property
    def active(self) -> str:
        return 'model' if self.phase.is_prompt_frozen else 'prompt'

    def optim_context(self, model: nn.Module) -> AbstractContextManager:
        return self[self.active].optim_context(model)

    def update_params(self, loss: Tensor, step_kwargs: dict | None = None, zero_kwargs: dict | None = None) -> None:
        self[self.active].update_params(loss, step_kwargs, zero_kwargs)
        for name, wrapper in self.items():
            if name != self.active:
                wrapper.zero_grad()


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class AlternatingConstructor:
    """Build SPTNet's :class:`AlternatingOptimWrapper`, with the wrappers ``prompt`` and ``model``.

    Args:
        optim_wrapper_cfg: The config of the ``model`` wrapper, with that of ``model.prompt`` under the key ``prompt``.
        paramwise_cfg: The per-parameter options of the ``model`` wrapper.
    """

    def __init__(self, optim_wrapper_cfg: dict, paramwise_cfg: dict | None = None) -> None:
        self.model_cfg: dict[str, Any] = dict(
            optim_wrapper_cfg, paramwise_cfg=paramwise_cfg, constructor=TrainableParamsOptimWrapperConstructor
        )
        self.prompt_cfg = self.model_cfg.pop('prompt')
        if any(cfg.get('accumulative_counts', 1) != 1 for cfg in (self.model_cfg, self.prompt_cfg)):
            raise InputError(
                'optim_wrapper.accumulative_counts must be 1 with alternating optimizers, since each phase change '
                f'discards the accumulated gradients. Got {self.model_cfg.get("accumulative_counts", 1)} for the model '
                f'and {self.prompt_cfg.get("accumulative_counts", 1)} for the prompt.'
            )

    def __call__(self, model: nn.Module) -> AlternatingOptimWrapper:
        modules = dict(getattr(model, 'module', model).named_children())
        if (phase := modules['states'].find_state(AlternatingPhase)) is None:
            raise InputError(
                'AlternatingConstructor requires an mmpartgcd.AlternatingPhase in model.states, got '
                f'{[type(state).__name__ for state in modules["states"].children()]}.'
            )
        return AlternatingOptimWrapper(
            phase,
            prompt=build_optim_wrapper(modules.pop('prompt'), self.prompt_cfg),
            model=build_optim_wrapper(nn.ModuleDict(modules), self.model_cfg),
        )
