"""Logging of losses and metrics to TensorBoard."""

import importlib.util

from mmengine.config import Config

from ..utils.errors import InputError

_BACKEND_TYPE = 'TensorboardVisBackend'


def enable_tensorboard(cfg: Config) -> None:
    """Add TensorBoard to the backends of ``cfg.visualizer``, which receive every logged loss and metric."""
    if importlib.util.find_spec('tensorboard') is None:
        raise InputError("TensorBoard logging requires the extra 'tensorboard'. Run: pip install tensorboard")
    visualizer = dict(cfg.get('visualizer') or dict(type='UniversalVisualizer'))
    backends = list(visualizer.get('vis_backends') or [dict(type='LocalVisBackend')])
    if all(backend['type'] != _BACKEND_TYPE for backend in backends):
        backends.append(dict(type=_BACKEND_TYPE))
    cfg.visualizer = visualizer | dict(vis_backends=backends)
