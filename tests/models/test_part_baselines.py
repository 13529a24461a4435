"""The part baselines' necks and losses, against outputs of the authors' code and against their definitions."""

import sys

import pytest
import timm
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from mmpartgcd.clustering.nmf import compute_nmf
from mmpartgcd.engine.optim import SetwiseClipOptimWrapper
from mmpartgcd.models import losses, necks
from mmpartgcd.models.backbones import VGGFeatures, ViTKeys
from mmpartgcd.models.losses import spline
from mmpartgcd.models.necks.resizing import compute_squared_norms, compute_weighted_sums
from mmpartgcd.utils.errors import InputError
from tests.support import TINY_VIT, close, load_golden
from tests.tiny_classifiers import TINY_VGG

map_sizes = st.tuples(st.integers(1, 9), st.integers(1, 9))


def assert_close_to_reference(actual, expected, tolerance=1e-5):
    """``tolerance`` is relative to the largest magnitude in ``expected``."""
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance * expected.abs().max(), check_dtype=False)


def resize_bilinear(maps, size):
    return F.interpolate(maps, size, mode='bilinear', align_corners=True)


def assert_terms_match(arrays, terms, leaves):
    """Compare each term's value and gradients. A gradient that the reference lacks must be zero."""
    for name, value in terms.items():
        assert_close_to_reference(value, arrays[name])
        gradients = torch.autograd.grad(value, list(leaves.values()), retain_graph=True, allow_unused=True)
        for leaf, gradient in zip(leaves, gradients, strict=True):
            if (key := f'{name}_grad_{leaf}') in arrays:
                assert_close_to_reference(gradient, arrays[key])
            else:
                assert gradient is None or not gradient.any()


def test_region_grouping_matches_the_reference():
    arrays = load_golden('huang')
    neck, feature_map = necks.RegionGroupingNeck(*arrays['centers'].shape[::-1]).double(), arrays['x'].requires_grad_()
    neck.load_state_dict(dict(centers=arrays['centers'], smoothness=arrays['smooth']), strict=False)
    maps, regions = neck.group_regions(feature_map)
    assert_close_to_reference(maps, arrays['assign'])
    assert_close_to_reference(regions.mT, arrays['region_features'])
    ((regions.mT * arrays['cot_features']).sum() + (maps * arrays['cot_assign']).sum()).backward()
    for name, leaf in dict(x=feature_map, centers=neck.centers, smooth=neck.smoothness).items():
        assert_close_to_reference(leaf.grad, arrays[f'grad_{name}'])


@pytest.mark.parametrize('setting', range(3))
def test_shaping_matches_the_reference(setting):
    arrays = load_golden('huang')
    (radius, *rest), maps = arrays['shaping_params'][setting].tolist(), arrays['shaping_assign'].requires_grad_()
    loss = losses.OccurrenceLoss(int(radius), *rest)(maps)
    assert_close_to_reference(loss, arrays['shaping'][setting])
    assert_close_to_reference(torch.autograd.grad(loss, maps)[0], arrays['shaping_grad'][setting])


@pytest.mark.parametrize('oracle', ['scops', 'choudhury'])
def test_spline_matches_the_reference(oracle):
    arrays = load_golden(oracle)
    order = torch.cdist(torch.from_numpy(spline.CONTROL_POINTS).float(), arrays['tps_target_points']).argmin(dim=1)
    grid = spline.compute_spline_grid(arrays['tps_source_points'][:, order], arrays['tps_grid'].shape[1:3])
    assert_close_to_reference(grid, arrays['tps_grid'], 1e-4)


def test_scops_losses_match_the_reference():
    arrays = load_golden('scops')
    leaves = {name: arrays[name].requires_grad_() for name in ('logits', 'logits_t')}
    grid, saliency = arrays['tps_grid'], arrays['saliency'][:, None]
    first, second = (resize_bilinear(logits, grid.shape[1:3]).roll(-1, dims=1) for logits in leaves.values())
    maps, semantic = first.softmax(dim=1)[:, :-1], losses.PartBasisLoss(*arrays['basis_raw'].shape, 0).double()
    semantic.basis.data = arrays['basis_raw']
    terms = dict(
        con=losses.SCOPSConcentrationLoss()(maps),
        eqv=losses.SplineEquivarianceLoss()(first, second, grid),
        lmeqv=losses.CenterEquivarianceLoss()(maps, first, second, grid),
        sc=semantic(maps, saliency, arrays['features']),
    )
    semantic.orthonormality, semantic.loss_weight = 1, 0
    terms['orth'] = semantic(maps, saliency, arrays['features'])
    assert_terms_match(arrays, terms, leaves | {'basis_raw': semantic.basis})


def test_choudhury_losses_match_the_reference(monkeypatch):
    arrays = load_golden('choudhury')
    leaves = {name: arrays[name].requires_grad_() for name in ('logits', 'logits_t')}
    grid, mask = arrays['tps_grid'], arrays['mask']
    first, second = (resize_bilinear(logits, grid.shape[1:3]) for logits in leaves.values())
    monkeypatch.setattr(losses.PartIdentityLoss, 'sample_positive_indices', lambda *_: arrays['positive_image'].long())
    terms = dict(
        sc=losses.DescriptorVarianceLoss()(first.softmax(dim=1), mask, arrays['features']),
        rgb=losses.ColorVarianceLoss()(first.softmax(dim=1), mask, arrays['colour']),
        contrastive=losses.PartIdentityLoss()(first.softmax(dim=1), mask, arrays['features']),
        eqv=losses.MaskedEquivarianceLoss()(first, second, grid, mask),
    )
    assert_terms_match(arrays, terms, leaves)


def test_factorization_matches_the_reference():
    arrays = load_golden('dff')
    points, start = arrays['V'], (arrays['W0'], arrays['H0'])
    close(compute_nmf(points, *start, max_iter=1)[:2], (arrays['W1'], arrays['H1']), 1e-9)
    close(tuple(compute_nmf(points, *start)), (arrays['W'], arrays['H'], int(arrays['n_iter'])), 1e-9)
    fixed = compute_nmf(points, arrays['W0'], arrays['H'], fixed_factors=True)
    close(tuple(fixed), (arrays['W_fixed_H'], arrays['H'], int(arrays['n_iter_fixed_H'])), 1e-9)


@given(map_sizes, map_sizes)
def test_weighted_sums_and_norms_equal_those_of_the_resized_map(source_size, target_size):
    feature_map, maps = torch.randn(2, 3, *source_size).double(), torch.rand(2, 4, *target_size).double()
    close(
        compute_weighted_sums(maps, feature_map),
        torch.einsum('bthw,bchw->btc', maps, resize_bilinear(feature_map, target_size)),
    )
    close(
        compute_squared_norms(feature_map, maps.shape[2:]),
        resize_bilinear(feature_map, target_size).square().sum(dim=1, keepdim=True),
    )


@given(st.integers(2, 9), st.integers(1, 5))
def test_positive_indices_cover_every_other_image(images, parts):
    indices = losses.PartIdentityLoss().sample_positive_indices(images, 200 * parts)
    assert [set(row) for row in indices.tolist()] == [set(range(images)) - {own} for own in range(images)]


@given(map_sizes, st.floats(0.5, 1.5))
def test_spline_without_jitter_is_a_rotation_and_scaling(size, scale):
    images = torch.rand(3, 1, size[0] + 1, size[1] + 1).double()
    same, rotated = (
        spline.compute_spline_grid(spline.sample_control_points(images, angle, (zoom, zoom), 0, 0), images.shape[2:])
        for angle, zoom in ((0, 1), (60, scale))
    )
    close(spline.warp_by_grid(images, same), images)
    close(rotated.norm(dim=3), scale * same.norm(dim=3))
    assert (torch.view_as_complex(rotated)[:, 0, 0] / (-1 - 1j)).angle().abs().max() <= torch.pi / 3


def test_an_empty_mask_gives_finite_gradients():
    logits, feature_map, mask = (
        torch.randn(2, 3, 4, 4, requires_grad=True),
        torch.rand(2, 5, 2, 2),
        torch.zeros(2, 1, 8, 8),
    )
    mask[0] = 1
    terms = [
        loss()(logits.softmax(dim=1), mask, feature_map) for loss in (losses.PartIdentityLoss, losses.ColorVarianceLoss)
    ]
    (gradient,) = torch.autograd.grad(sum(terms), logits)
    assert gradient[0].isfinite().all() and gradient[0].any() and not gradient[1].any()


def make_synthetic_parts(part_count):
    """Return labels (8, 6, 6) below ``part_count``, and their noisy one-hot feature maps (8, 8, 6, 6)."""
    labels = torch.randint(part_count, (8, 6, 6))
    return labels, F.one_hot(labels, 8).permute(0, 3, 1, 2) + 0.02 * torch.rand(8, 8, 6, 6)


def collect_label_pairs(labels, maps):
    return set(
        zip(labels.flatten().tolist(), necks.append_background(maps).argmax(dim=1).flatten().tolist(), strict=True)
    )


def test_nmf_recovers_synthetic_parts_independently_of_the_batch():
    (labels, feature_map), neck = make_synthetic_parts(3), necks.FactorisedNeck(8, 3)
    neck.init_from_data([(feature_map,)])
    maps = neck((feature_map,)).maps
    assert sorted(actual for _, actual in collect_label_pairs(labels, maps)) == [0, 1, 2]
    close(neck((feature_map[2:3],)).maps, maps[2:3], 1e-6)


def test_cosegmentation_keeps_the_salient_clusters():
    (labels, feature_map), neck = (
        make_synthetic_parts(5),
        necks.CosegmentationNeck(8, 3, sample_stride=1, elbow_ratio=0.85),
    )
    saliency = (labels < 3).float()[:, None]
    saliency[:5, 0] += labels[:5] == 4  # salient in too few images
    neck.init_from_data([(saliency, feature_map)])
    pairs = sorted(collect_label_pairs(labels, neck((saliency, feature_map)).maps))
    assert sorted(actual for _, actual in pairs[:3]) == [0, 1, 2]
    assert pairs[3:] == [(3, 3), (4, 3)]
    with pytest.raises(InputError, match='min_vote_fraction'):
        neck.init_from_data([(0 * saliency, feature_map)])


def test_keys_and_saliency_match_the_last_block():
    backbone, images, layer_outputs = ViTKeys(**TINY_VIT, heads=[0, 2]), torch.randn(2, 3, 32, 32), {}
    attention = backbone.vit.blocks[-1].attn
    attention.fused_attn = False
    for layer in (attention.qkv, attention.attn_drop):
        layer.register_forward_hook(lambda layer, _, output: layer_outputs.update({layer: output}))
    backbone.vit(images)
    keys, weights = (
        layer_outputs[attention.qkv][:, 1:, 24:48],
        layer_outputs[attention.attn_drop][:, [0, 2], 0, 1:].mean(dim=1),
    )
    low, high = weights.aminmax(dim=1, keepdim=True)
    saliency, actual = backbone(images)
    close(actual.flatten(2).mT, F.normalize(keys, dim=2), 1e-5)
    close(saliency.flatten(1), (weights - low) / (high - low), 1e-3)
    backbone.stride = 2
    assert [output.shape for output in backbone(torch.randn(1, 3, 21, 40))] == [(1, 1, 9, 19), (1, 24, 9, 19)]


def test_vgg_layers_are_named_by_block(monkeypatch):
    vgg, images = timm.create_model(**TINY_VGG), torch.randn(1, 3, 16, 16)
    monkeypatch.setattr(timm, 'create_model', lambda *_, **__: vgg)
    (feature_map,) = VGGFeatures('vgg11', ['relu4_1', 'relu3_2'], [1, 0.5])(images)
    close(
        feature_map,
        torch.cat([0.5 * vgg.features[:10](images), resize_bilinear(vgg.features[:13](images), 4)], dim=1),
        1e-6,
    )
    with pytest.raises(InputError, match='relu5_2'):
        VGGFeatures('vgg11', ['relu5_4'])


def test_each_clip_set_is_clipped_separately():
    large, small = (torch.nn.Parameter(torch.zeros(1)) for _ in range(2))
    optimizer = torch.optim.SGD([dict(params=[large]), dict(params=[small], clip_set='basis')], lr=1)
    SetwiseClipOptimWrapper(optimizer, clip_grad=dict(max_norm=5)).update_params((1000 * large + 3 * small).sum())
    assert [large.item(), small.item()] == pytest.approx([-5, -3])


def test_crf_import_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, 'pydensecrf.densecrf', None)
    with pytest.raises(InputError, match=r'mmpartgcd\[crf\]'):
        necks.DenseCRF()


def test_crf_aligns_a_boundary_with_an_image_edge():
    pytest.importorskip('pydensecrf')
    pixels, logits = torch.zeros(1, 3, 24, 32, dtype=torch.uint8), torch.zeros(1, 2, 6, 8)
    pixels[..., :14], logits[:, 0, :, :4], logits[:, 1, :, 4:] = 200, 1, 1
    assert torch.equal(necks.DenseCRF(smoothness=(3, 1))(logits, pixels).bool(), pixels[:, :1] > 0)


@pytest.mark.parametrize(
    ('call', 'message'),
    [
        (lambda: necks.DeepLabNeck(8, 0), 'at least 1'),
        (lambda: necks.DeepLabNeck(8, last_channels=9), 'must not exceed in_channels=8'),
        (lambda: necks.RegionGroupingNeck(8)((torch.ones(2, 6, 4, 4),)), 'Set it to 6'),
        (lambda: necks.FactorisedNeck(2)((-torch.ones(1, 2, 4, 4),)), 'ReLU'),
        (lambda: necks.CosegmentationNeck(2).init_from_data([(torch.ones(1, 2, 4, 4),)]), 'ViTKeys'),
        (lambda: ViTKeys(**TINY_VIT), 'heads below 3'),
        (lambda: losses.OccurrenceLoss()(torch.ones(2, 2, 4, 9)), 'radius=2 requires maps larger'),
        (lambda: losses.OccurrenceLoss(alpha=0), 'positive'),
        (lambda: losses.PartIdentityLoss()(*torch.ones(3, 1, 1, 4, 4)), 'batch of 2'),
        (lambda: losses.PartBasisLoss(1, 5)(*torch.ones(3, 1, 1, 4, 4)), 'descriptors have 1 channels'),
    ],
)
def test_invalid_input_raises_input_error(call, message):
    with pytest.raises(InputError, match=message):
        call()
