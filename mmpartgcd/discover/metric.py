"""The whitening transform that defines the distance between a project's image features."""

import torch
from torch import Tensor

from ..clustering import Whitening, select_channel_scales
from ..clustering.whitening import fit_within_class_whitening, select_shrinkage
from .database import Database


def load_metric(database: Database) -> Whitening:
    """Return the whitening of the last clustering from ``database``."""
    return Whitening(*(torch.from_numpy(database.get_array(key)) for key in Whitening._fields))


def load_channel_scales(database: Database) -> Tensor | None:
    """Return the encoders' scales (D,) of the last :func:`fit_metric`, or ``None`` if it has never run."""
    selection = database.get_setting(f'metric:{database.get_setting("encoder")}')
    return None if selection is None else torch.tensor(selection['scales'])


def fit_metric(database: Database, features: Tensor, labels: Tensor) -> Whitening:
    """Fit the whitening of ``features`` (N, D) to ``labels`` (N,).

    Its cross-validated hyperparameters are stored, and selected again once the number of labels has doubled or halved.
    """
    encoder_key, label_count = database.get_setting('encoder'), int((labels >= 0).sum())
    selection = database.get_setting(f'metric:{encoder_key}')
    if selection is None or not selection['label_count'] / 2 <= label_count <= 2 * selection['label_count']:
        backbone_width = database.get_setting(f'shapes:{encoder_key}')['vectors'][-1]
        scales = select_channel_scales(features, labels, backbone_width)
        shrinkage = select_shrinkage(features * scales, labels)
        selection = {'label_count': label_count, 'scales': scales.tolist(), 'shrinkage': shrinkage}
        database.set_settings(**{f'metric:{encoder_key}': selection})
    scales = torch.tensor(selection['scales'])
    projection = fit_within_class_whitening(features * scales, labels, selection['shrinkage']).projection
    return Whitening(features.mean(dim=0), scales[:, None] * projection)
