"""Agreement between predicted and annotated parts (van der Klis et al., ICCV 2023).

The background counts as an additional part.
"""

from collections.abc import Sequence

import numpy as np
import scipy
import torch
import torch.nn.functional as F
from scipy.sparse import coo_array
from scipy.special import comb
from torch import Tensor

from ..models.necks import append_background
from ..registry import METRICS
from ..utils.errors import InputError
from .base import ImageMetric

PART_MAPS_FIELD = {'part_maps': 'Use a part neck, in a PartClassifier or a CategoryDiscoverer.'}
KEYPOINTS_FIELD = {'keypoints': "Set with_keypoints=True on CUB, and list them in PackInputs' algorithm_keys."}
NO_VISIBLE_KEYPOINTS = (
    "The field 'keypoints' has no visible entry in any of the {image_count} evaluated images. "
    "Check the annotations and the pipeline's crop size."
)


def sample_parts_at_points(maps: Tensor, points: Tensor, image_shape: Sequence[int]) -> Tensor:
    """Return the part at each of the ``points`` (J, 2), given as x and y in pixels.

    This is the argmax of ``maps`` (T, h, w) after bilinear upsampling, computed only at those pixels.
    """
    grid = 2 * (points.floor() + 0.5) / points.new_tensor(tuple(image_shape)[::-1]) - 1
    values = F.grid_sample(maps[None].float(), grid[None, None].float(), padding_mode='border', align_corners=False)
    return values[0, :, 0].argmax(dim=0)


def compute_agreement(counts: np.ndarray) -> dict[str, float]:
    """Return NMI and ARI in percent from the contingency table ``counts``. scikit-learn requires per-pixel labels."""
    tables = (counts.sum(axis=0), counts.sum(axis=1), counts.ravel())
    column_entropy, row_entropy, joint_entropy = (scipy.stats.entropy(table) for table in tables)
    column_pairs, row_pairs, joint_pairs = (comb(table, 2).sum() for table in tables)
    expected_pairs = column_pairs * row_pairs / max(comb(counts.sum(), 2), 1)
    max_pairs = (column_pairs + row_pairs) / 2
    return {
        'nmi': 100 * float(2 - 2 * joint_entropy / (column_entropy + row_entropy) if joint_entropy else 1),
        'ari': 100
        * float((joint_pairs - expected_pairs) / (max_pairs - expected_pairs) if max_pairs != expected_pairs else 1),
    }


class _AgreementMetric(ImageMetric):
    default_prefix = 'parts'

    def compute_label_pairs(self, maps: Tensor, sample: dict) -> tuple[Tensor, Tensor]:
        """Return the part labels annotated in ``sample`` and predicted by ``maps``, per point or pixel."""
        raise NotImplementedError

    def process_sample(self, sample: dict) -> np.ndarray:
        maps = append_background(sample['part_maps'].cpu().float())
        targets, predictions = self.compute_label_pairs(maps, sample)
        counts = (targets.cpu().long() * len(maps) + predictions).flatten().bincount().numpy()
        (nonzero_indices,) = counts.nonzero()
        return np.stack([counts[nonzero_indices], *np.divmod(nonzero_indices, len(maps))])

    def compute_metrics(self, results: list) -> dict:
        counts, targets, predictions = np.concatenate(results, axis=1)
        if len(counts) == 0:
            raise InputError(NO_VISIBLE_KEYPOINTS.format(image_count=len(results)))
        return compute_agreement(coo_array((counts, (targets, predictions))).toarray())


@METRICS.register_module()
class KeypointAgreement(_AgreementMetric):
    """NMI and ARI between the index of each visible keypoint and the part predicted at its location.

    Returns ``parts/nmi`` and ``parts/ari`` in percent, pooled over all images.
    """

    required_fields = PART_MAPS_FIELD | KEYPOINTS_FIELD

    def compute_label_pairs(self, maps: Tensor, sample: dict) -> tuple[Tensor, Tensor]:
        keypoints = torch.as_tensor(sample['keypoints']).cpu()
        visible_indices = keypoints[:, 2].nonzero()[:, 0]
        return visible_indices, sample_parts_at_points(maps, keypoints[visible_indices, :2], sample['img_shape'])


@METRICS.register_module()
class MaskAgreement(_AgreementMetric):
    """NMI and ARI between the annotated and the predicted part of every pixel.

    Returns ``parts/nmi`` and ``parts/ari`` in percent, pooled over all images.
    """

    required_fields = PART_MAPS_FIELD | {
        'part_mask': "Add RasterizePartMask to the pipeline, and list it in PackInputs' algorithm_keys."
    }

    def compute_label_pairs(self, maps: Tensor, sample: dict) -> tuple[Tensor, Tensor]:
        upsampled = F.interpolate(maps[None], sample['part_mask'].shape, mode='bilinear')[0]
        return sample['part_mask'], upsampled.max(dim=0).indices
