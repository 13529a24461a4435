import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmpartgcd.evaluation import DiscoveryAccuracy, compute_discovery_accuracy
from tests.support import load_golden

GOLDEN = load_golden('accuracy')


@pytest.mark.parametrize('case', GOLDEN['cases'].tolist())
def test_accuracy_matches_the_reference_implementation(case):
    num_known = int(GOLDEN.get(f'{case}.num_known', GOLDEN.get('num_known')))
    actual = compute_discovery_accuracy(GOLDEN[f'{case}.y_pred'].numpy(), GOLDEN[f'{case}.y_true'].numpy(), num_known)
    expected = {
        prefix + subset: 100 * value
        for prefix, version in (('', 'v2'), ('balanced_', 'v2b'))
        for subset, value in zip(('all', 'old', 'new'), GOLDEN[f'{case}.{version}'].tolist(), strict=True)
        if not np.isnan(value) and (prefix + subset == 'all' or not GOLDEN[f'{case}.tie_dependent'])
    }
    assert {key: actual[key] for key in expected} == pytest.approx(expected)
    assert ('new' in actual) == (case != 'no_new')


def test_fixed_accuracy_penalizes_swapped_known_classes():
    actual = compute_discovery_accuracy(
        np.array([1, 1, 0, 0, 3, 3, 2, 0]), np.array([0, 0, 1, 1, 2, 2, 3, 3]), num_known=2
    )
    assert (actual['old'], actual['fixed_old'], actual['fixed_new'], actual['fixed_all']) == (100, 0, 75, 37.5)


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 5)), min_size=1), st.permutations(range(8)))
def test_accuracy_is_permutation_invariant_and_bounds_the_fixed_accuracy(rows, permutation):
    predictions, targets = np.array(rows).T
    actual = compute_discovery_accuracy(predictions, targets, 3)
    assert compute_discovery_accuracy(np.array(permutation)[predictions], targets, 3)['all'] == pytest.approx(
        actual['all']
    )
    assert 0 <= actual['fixed_all'] <= actual['all'] + 1e-9


@pytest.mark.parametrize(('held_out', 'key'), [(False, 'gcd/all'), (True, 'gcd_test/all')])
def test_metric_skips_labelled_and_repeated_images(held_out, key):
    metric = DiscoveryAccuracy()
    metric.dataset_meta = dict(num_known=1, held_out=held_out)
    rows = [(0, 0, 1, 0), (1, -1, 0, 0), (2, -1, 0, 1), (2, -1, 0, 1)]
    metric.process(
        None, [dict(zip(('sample_idx', 'label', 'pred_label', 'gt_label'), row, strict=True)) for row in rows]
    )
    assert metric.evaluate(3)[key] == 50
