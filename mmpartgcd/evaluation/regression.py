"""Keypoint regression from part centroids (van der Klis et al., ICCV 2023)."""

from typing import Any, NamedTuple

import numpy as np

from ..models.necks import compute_centroids
from ..registry import METRICS
from ..utils.errors import InputError
from .base import ImageMetric
from .parts import KEYPOINTS_FIELD, NO_VISIBLE_KEYPOINTS, PART_MAPS_FIELD

_FIT_PASS_NAME = 'fit'
_MIN_PART_ACTIVATION = 0.5


class _RegressionSample(NamedTuple):
    centroids: np.ndarray  # (2 T,)
    is_active: np.ndarray  # (2 T,)
    keypoints: np.ndarray  # (J, 2)
    is_visible: np.ndarray  # (J,)


@METRICS.register_module()
class KeypointRegression(ImageMetric):
    """The mean distance between visible keypoints and their linear predictions from the part centroids.

    One regressor per keypoint is fitted on the dataset's ``fit`` pass. A part whose map never exceeds 0.5 is imputed
    with its mean position. Returns ``parts/keypoint_error``, in percent of the size of the sample's ``bbox``.

    Args:
        between: The indices of two keypoints, such as the eyes, whose distance normalizes the error instead.
    """

    default_prefix = 'parts'

    def __init__(self, between: tuple[int, int] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if _FIT_PASS_NAME in self.pass_names:
            raise InputError(f'KeypointRegression cannot score on={_FIT_PASS_NAME!r}, the pass that it is fitted on.')
        self.pass_names.append(_FIT_PASS_NAME)
        self.between = between
        self.required_fields = PART_MAPS_FIELD | KEYPOINTS_FIELD
        if not between:
            self.required_fields['bbox'] = KEYPOINTS_FIELD['keypoints']

    def process_sample(self, sample: dict) -> _RegressionSample:
        maps, keypoints = sample['part_maps'].cpu().double(), np.asarray(sample['keypoints'], float)
        centroids = compute_centroids(maps).numpy() * np.divide(sample['img_shape'], maps.shape[1:])[::-1]
        if self.between:
            origin, scale = np.zeros(2), np.hypot(*(keypoints[self.between[0], :2] - keypoints[self.between[1], :2]))
        else:
            origin, scale = np.reshape(sample['bbox'], (2, 2))
        if not np.all(scale > 0):
            raise InputError(
                f'Cannot normalize the keypoints of {sample.get("img_path")}: the bbox size or inter-ocular distance '
                f'is {scale}, expected > 0.'
            )
        return _RegressionSample(
            centroids=((centroids - origin) / scale).ravel(),
            is_active=(maps.amax(dim=(1, 2)) > _MIN_PART_ACTIVATION).numpy().repeat(2),
            keypoints=(keypoints[:, :2] - origin) / scale,
            is_visible=keypoints[:, 2] > 0,
        )

    def compute_metrics(self, results: list, fit_results: list) -> dict:  # type: ignore[override]
        test_set, fit_set = _stack_samples(results), _stack_samples(fit_results)
        visible_indices = np.flatnonzero(test_set.is_visible.any(axis=0))
        if len(visible_indices) == 0:
            raise InputError(NO_VISIBLE_KEYPOINTS.format(image_count=len(results)))
        errors = [_compute_keypoint_errors(fit_set, test_set, index) for index in visible_indices.tolist()]
        return {'keypoint_error': 100 * float(np.concatenate(errors).mean())}


def _stack_samples(samples: list[_RegressionSample]) -> _RegressionSample:
    return _RegressionSample(*map(np.stack, zip(*samples, strict=True)))


def _compute_keypoint_errors(fit_set: _RegressionSample, test_set: _RegressionSample, index: int) -> np.ndarray:
    """Fit the regressor of keypoint ``index``, and return its error on each test image where it is visible."""
    from sklearn.preprocessing import StandardScaler

    fit_mask, test_mask = fit_set.is_visible[:, index], test_set.is_visible[:, index]
    if not fit_mask.any():
        raise InputError(
            f'Keypoint {index} is visible in 0 of the {len(fit_mask)} images of more_passes.{_FIT_PASS_NAME}, '
            f'expected at least 1. Add images to more_passes.{_FIT_PASS_NAME}.'
        )
    scaler = StandardScaler().fit(fit_set.centroids[fit_mask])
    fit_inputs = scaler.transform(fit_set.centroids[fit_mask]) * fit_set.is_active[fit_mask]
    test_inputs = scaler.transform(test_set.centroids[test_mask]) * test_set.is_active[test_mask]
    targets = fit_set.keypoints[fit_mask, index]
    weights = np.linalg.lstsq(fit_inputs, targets - targets.mean(axis=0))[0]
    predictions = test_inputs @ weights + targets.mean(axis=0)
    return np.linalg.norm(predictions - test_set.keypoints[test_mask, index], axis=1)
