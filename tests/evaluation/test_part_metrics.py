import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from mmpartgcd.evaluation import (
    KeypointAgreement,
    KeypointRegression,
    MaskAgreement,
    compute_agreement,
    sample_parts_at_points,
)
from mmpartgcd.utils.errors import InputError
from tests.support import load_golden


def evaluate_metric(metric, samples):
    metric.process(None, [dict(sample, sample_idx=index) for index, sample in enumerate(samples)])
    return metric.evaluate(len(samples))


def iter_golden_samples(arrays, prefix=''):
    for index, (height, width) in enumerate(arrays[f'{prefix}map_hw'].tolist()):
        sample = dict(
            part_maps=arrays[f'{prefix}maps'][index, :-1, :height, :width].float(),
            img_shape=tuple(arrays[f'{prefix}image_hw'][index].tolist()),
            pass_name='fit' if prefix == 'fit_' else None,
        )
        if prefix:
            points = arrays[f'{prefix}keypoints'][index]
            visible = arrays[f'{prefix}visible'][index] if f'{prefix}visible' in arrays else np.ones(len(points))
            sample['keypoints'] = np.column_stack([points, visible])
        if f'{prefix}bbox' in arrays:
            sample['bbox'] = arrays[f'{prefix}bbox'][index].numpy()
        yield sample


@pytest.mark.parametrize(('name', 'between'), [('cub', None), ('celeba', (0, 1))])
def test_keypoint_metrics_match_the_reference_implementation(name, between):
    arrays = load_golden(f'eval_{name}')
    samples = [*iter_golden_samples(arrays, 'eval_'), *iter_golden_samples(arrays, 'fit_')]
    actual = evaluate_metric(KeypointRegression(between=between), samples) | evaluate_metric(
        KeypointAgreement(), samples
    )
    assert list(actual.values()) == pytest.approx([float(arrays[key]) for key in ('kpr', 'nmi', 'ari')], rel=1e-5)


def test_mask_metrics_match_the_reference_implementation():
    arrays = load_golden('eval_partimagenet')
    samples = list(iter_golden_samples(arrays))
    for sample, masks, padded in zip(samples, arrays['masks'], arrays['maps'], strict=True):
        masks = masks[:, : sample['img_shape'][0], : sample['img_shape'][1]]
        # Rounded to float16, the maps do not sum to 1. Distributing the residual evenly preserves the argmax.
        maps = padded[:, : sample['part_maps'].shape[1], : sample['part_maps'].shape[2]].float()
        sample['part_maps'] += (1 - maps.sum(dim=0)) / len(maps)
        sample['part_mask'] = masks.byte().argmax(dim=0).where(masks.any(dim=0), 40)
    expected = {f'parts/{key}': float(arrays[key]) for key in ('nmi', 'ari')}
    assert evaluate_metric(MaskAgreement(), samples) == pytest.approx(expected, rel=1e-5)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 3)), min_size=1))
def test_agreement_equals_scikit_learn(rows):
    labels = np.array(rows).T
    expected = {'nmi': 100 * normalized_mutual_info_score(*labels), 'ari': 100 * adjusted_rand_score(*labels)}
    assert compute_agreement(contingency_matrix(*labels)) == pytest.approx(expected, abs=1e-9)


def test_point_sampling_equals_upsampling_then_argmax():
    maps, points = torch.rand(4, 5, 7), torch.rand(300, 2) * torch.tensor([56, 40])
    upsampled = F.interpolate(maps[None], (40, 56), mode='bilinear', align_corners=False)[0].argmax(dim=0)
    assert (
        sample_parts_at_points(maps, points, (40, 56)).tolist()
        == upsampled[points[:, 1].long(), points[:, 0].long()].tolist()
    )


def test_keypoint_agreement_counts_visible_points_only():
    maps = torch.eye(2)[:, None]  # part 0 on the left, part 1 on the right
    keypoints = np.float32([[[1, 1, 1], [7, 1, 1]], [[0, 2, 1], [6, 2, 1]], [[7, 1, 0], [7, 3, 1]], [[7, 1, 0]] * 2])
    samples = [dict(part_maps=maps, keypoints=points, img_shape=(4, 8)) for points in keypoints]
    assert evaluate_metric(KeypointAgreement(), samples) == pytest.approx({'parts/nmi': 100, 'parts/ari': 100})


def test_all_zero_maps_give_a_finite_error():
    arrays = load_golden('eval_cub')
    samples = [*iter_golden_samples(arrays, 'eval_'), *iter_golden_samples(arrays, 'fit_')]
    actual = evaluate_metric(
        KeypointRegression(), [dict(sample, part_maps=0 * sample['part_maps']) for sample in samples]
    )
    assert 0 < actual['parts/keypoint_error'] < 100


def test_missing_annotations_and_passes_raise_input_errors():
    samples = list(iter_golden_samples(load_golden('eval_celeba'), 'eval_'))
    with pytest.raises(InputError, match='requires bbox'):
        evaluate_metric(KeypointRegression(), samples)
    with pytest.raises(InputError, match="the pass 'fit'"):
        evaluate_metric(KeypointRegression(between=(0, 1)), samples)
    with pytest.raises(InputError, match='fitted on'):
        KeypointRegression(on='fit')
    with pytest.raises(InputError, match='RasterizePartMask'):
        evaluate_metric(MaskAgreement(), samples)
