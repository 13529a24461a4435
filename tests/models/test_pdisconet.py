"""PDiscoNet and PDiscoFormer against the outputs of their authors' code."""

from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from mmengine.optim import build_optim_wrapper
from mmengine.registry import DefaultScope
from mmpretrain.structures import DataSample
from torch import nn

from mmpartgcd.apis import load_config
from mmpartgcd.models import losses
from mmpartgcd.models.losses.equivariance import AffineWarp
from mmpartgcd.models.necks import PartPrototypeNeck, append_background, compute_centroids, part_prototype
from mmpartgcd.registry import MODELS
from mmpartgcd.utils.errors import InputError
from tests.support import close, load_golden


def make_leaf(tensor):
    return tensor.clone().requires_grad_()


def load_neck(arrays, **kwargs):
    count, channels = arrays['prototypes'].shape
    neck = PartPrototypeNeck(channels, count - 1, float(arrays['dropout_p']), **kwargs).double()
    state = dict(prototypes=arrays['prototypes'], modulation=arrays.get('modulation', arrays.get('ln_weight')).T)
    neck.load_state_dict(state | ({'modulation_shift': arrays['ln_bias'].T} if 'ln_bias' in arrays else {}))
    return neck


def set_dropout_mask(monkeypatch, keep):
    monkeypatch.setattr(part_prototype, 'sample_uniform_like', lambda rows: keep[:, : rows.shape[1], None].double())


def test_head_equals_the_reference(monkeypatch):
    arrays = load_golden('pdisconet_head')
    neck, (l3, l4, classifier) = load_neck(arrays), (make_leaf(arrays[key]) for key in ('l3', 'l4', 'classifier'))
    outputs = SimpleNamespace(**neck.eval().compute_outputs((l3, l4)))
    close(append_background(outputs.maps), arrays['maps'])
    close(outputs.regions.mT, arrays['part_features'])
    close(classifier @ outputs.parts.mT, arrays['scores'][:, :, :-1])
    close(outputs.features @ classifier.T, arrays['logits'])

    set_dropout_mask(monkeypatch, arrays['keep'])
    loss = F.cross_entropy(neck.train()((l3, l4)).features @ classifier.T, arrays['labels'].long())
    loss.backward()
    close(loss, arrays['ce'])
    gradients = dict(l3=l3.grad, l4=l4.grad, classifier=classifier.grad, prototypes=neck.prototypes.grad)
    for name, gradient in (gradients | dict(modulation=neck.modulation.grad.T)).items():
        close(gradient, arrays[f'ce_grad_{name}'])


def test_pdiscoformer_head_equals_the_reference(monkeypatch):
    arrays = load_golden('pdiscoformer_head')
    neck, tokens, classifier = (
        load_neck(arrays, layer_norm=True, gumbel=True),
        make_leaf(arrays['tokens']),
        make_leaf(arrays['classifier']),
    )
    feature_map = tokens[:, 5:].mT.unflatten(2, arrays['grid_hw'].tolist())
    outputs = SimpleNamespace(**neck.eval().compute_outputs((feature_map,)))
    close(append_background(outputs.maps), arrays['maps'])
    close(outputs.regions.mT, arrays['features'])

    set_dropout_mask(monkeypatch, arrays['keep'])
    monkeypatch.setattr(part_prototype, 'sample_gumbel_like', lambda _: arrays['gumbel'])
    outputs = SimpleNamespace(**neck.train().compute_outputs((feature_map,)))
    entropy = F.cross_entropy(outputs.features @ classifier.T, arrays['labels'].long())
    orthogonality = losses.OrthogonalityLoss()(outputs.regions)
    close((entropy, orthogonality), (arrays['ce'], arrays['orth']))
    (entropy + orthogonality).backward()
    gradients = dict(tokens=tokens.grad, classifier=classifier.grad, prototypes=neck.prototypes.grad)
    gradients |= dict(ln_weight=neck.modulation.grad.T, ln_bias=neck.modulation_shift.grad.T)
    for name, gradient in gradients.items():
        close(gradient, arrays[f'grad_{name}'])


@pytest.mark.parametrize(
    ('file', 'prefix', 'name', 'loss'),
    [
        *(('pdisconet', shape, 'conc', losses.ConcentrationLoss()) for shape in ('sq_', 'rect_')),
        *(('pdisconet', shape, 'pres', losses.PresenceLoss()) for shape in ('sq_', 'rect_')),
        ('pdiscoformer', '', 'tv', losses.TotalVariationLoss()),
        ('pdiscoformer', '', 'entropy', losses.MapEntropyLoss()),
        ('pdiscoformer', '', 'bg_presence', losses.BackgroundPresenceLoss()),
        ('pdiscoformer', '', 'presence', losses.PresenceLoss(border=0, background=False)),
    ],
)
def test_map_losses_equal_the_reference(file, prefix, name, loss):
    arrays = load_golden(f'{file}_losses')
    maps, gradient = make_leaf(arrays[f'{prefix}maps'][:, :-1]), arrays[f'{prefix}{name}_grad']
    value = loss(maps)
    value.backward()
    close(value, arrays[prefix + name])
    close(maps.grad, gradient[:, :-1] - gradient[:, -1:])  # here the background is 1 minus the parts


def test_orthogonality_and_centroids_equal_the_reference():
    arrays = load_golden('pdisconet_losses')
    regions = make_leaf(arrays['part_features'])
    value = losses.OrthogonalityLoss()(regions.mT)
    value.backward()
    close((value, regions.grad), (arrays['orth'], arrays['orth_grad']))
    close(compute_centroids(arrays['rect_maps']).unbind(2), (arrays['rect_centroid_col'], arrays['rect_centroid_row']))


def test_warps_and_equivariance_equal_the_reference():
    arrays = load_golden('pdisconet_rigid')
    for parameters, forward, inverse in zip(
        arrays['params'].tolist(), arrays['forward'], arrays['inverse'], strict=True
    ):
        close(AffineWarp(*parameters).warp_images(arrays['image']), forward)
        close(AffineWarp(*parameters).unwarp_maps(arrays['image'], 1), inverse)
    maps, warped_maps = make_leaf(arrays['eq_maps']), make_leaf(arrays['eq_maps_t'])
    restored = AffineWarp(*arrays['eq_params'].tolist()).unwarp_maps(
        warped_maps, maps.shape[3] / float(arrays['eq_image_size'])
    )
    close(restored, arrays['eq_maps_back'])
    value = losses.EquivarianceLoss()(maps[:, :-1], restored[:, :-1])
    value.backward()
    close(
        (value, maps.grad, warped_maps.grad), (arrays['equiv'], arrays['equiv_grad_maps'], arrays['equiv_grad_maps_t'])
    )


class ToyBackbone(nn.Module):
    def __init__(self, shapes):
        super().__init__()
        for stage, (out_channels, in_channels, kernel, _) in shapes.items():
            stride, padding = (2, 1) if stage == 4 else (4, 0)
            self.add_module(f'conv{stage}', nn.Conv2d(in_channels, out_channels, kernel, stride, padding, bias=False))
            self.add_module(f'bn{stage}', nn.BatchNorm2d(out_channels))

    def forward(self, images):
        l3 = self.bn3(self.conv3(self.bn1(self.conv1(images)).relu())).relu()
        return l3, self.bn4(self.conv4(l3)).relu()


def test_two_steps_of_the_shipped_config_equal_the_reference(monkeypatch):
    arrays, cfg = load_golden('pdisconet_step'), load_config('pdisconet/pdisconet_cub.py')
    (count, channels), classes = arrays['init_prototypes'].shape, len(arrays['init_classifier'])
    cfg.model.backbone = dict(type=ToyBackbone, shapes={n: tuple(arrays[f'init_conv{n}'].shape) for n in (1, 3, 4)})
    cfg.model.neck.update(in_channels=channels, num_parts=count - 1, dropout=float(arrays['dropout_p']))
    cfg.model.head.update(in_channels=channels, num_classes=classes)
    with DefaultScope.overwrite_default_scope('mmpretrain'):
        model = MODELS.build(dict(cfg.model, precision='fp32')).double()
        optim_wrapper = build_optim_wrapper(model, cfg.optim_wrapper)
    parameters = dict(
        prototypes=model.neck.prototypes, modulation=model.neck.modulation, classifier=model.head.fc.weight
    )
    for name, value in model.backbone.named_parameters():
        parameters[name.removesuffix('.weight') if 'conv' in name else name.replace('.', '_')] = value

    def get_reference(when, name):
        return arrays[f'{when}_{name}'].T if name == 'modulation' else arrays[f'{when}_{name}']

    for name, value in parameters.items():
        value.data.copy_(get_reference('init', name))
    for step in range(2):
        set_dropout_mask(monkeypatch, arrays['keep'][step])
        warp = AffineWarp(*arrays['params'][step].tolist())
        monkeypatch.setattr(model.losses['equivariance'], 'sample_warp', lambda warp=warp: warp)
        samples = [DataSample().set_gt_label(int(label)) for label in arrays['labels'][step]]
        terms = torch.stack(list(model.loss(arrays['images'][step].double() / 255, samples).values()))
        close(terms, arrays['losses'][step, :5])
        optim_wrapper.backward(terms.sum())
        for name, value in parameters.items() if step == 0 else ():
            close(value.grad, get_reference('grad0', name))
        optim_wrapper.step()
        optim_wrapper.zero_grad()
    for name, value in parameters.items():
        close(value.data, get_reference('final', name))
    close(model.backbone.bn4.running_var, arrays['final_bn4_running_var'])


@given(st.integers(0, 2**16), st.sampled_from([0.0, 1.0, 1e4]), st.booleans())
def test_losses_stay_finite_with_empty_parts(seed, scale, layer_norm):
    torch.manual_seed(seed)
    neck, feature_map = (
        PartPrototypeNeck(6, 3, layer_norm=layer_norm),
        make_leaf(scale * torch.randn(2, 6, 1, 1).expand(2, 6, 7, 8)),
    )
    outputs = SimpleNamespace(**neck.compute_outputs((feature_map,)))
    priors = ('Concentration', 'Presence', 'BackgroundPresence', 'TotalVariation', 'MapEntropy')
    total = sum(getattr(losses, f'{name}Loss')()(outputs.maps) for name in priors)
    total = (
        total + losses.OrthogonalityLoss()(outputs.regions) + losses.EquivarianceLoss()(outputs.maps, 0 * outputs.maps)
    )
    total.backward()
    assert all(value.isfinite().all() for value in (total, feature_map.grad, neck.prototypes.grad))


def test_small_maps_and_wrong_widths_raise_input_errors():
    with pytest.raises(InputError, match='at least 7 x 7, got 6 x 9'):
        losses.PresenceLoss()(torch.rand(1, 2, 6, 9))
    with pytest.raises(InputError, match=r'in_channels=10 .* Set it to 8 or 12'):
        PartPrototypeNeck(10)((torch.rand(1, 4, 8, 8), torch.rand(1, 8, 4, 4)))
    with pytest.raises(InputError, match='output is pooled'):
        PartPrototypeNeck(8)((torch.rand(1, 8),))


@pytest.mark.parametrize('width', [7, 10])
def test_channels_last_stages_equal_channels_first_stages(width):
    stages, neck = (torch.rand(2, 14, 2 * width, 32), torch.rand(2, 7, width, 48)), PartPrototypeNeck(80).eval()
    close(neck(stages).maps, neck(tuple(stage.permute(0, 3, 1, 2) for stage in stages)).maps)
    with pytest.raises(InputError, match='Set it to 48 or 80'):
        PartPrototypeNeck(50)(stages)


def test_prototypes_are_initialized_at_the_parts_of_central_objects():
    layout = torch.full((8, 8), 2)
    layout[2:4, 2:6], layout[4:6, 2:6] = 0, 1
    feature_map = (F.one_hot(layout, 5) + 0.05 * torch.randn(6, 8, 8, 5)).permute(0, 3, 1, 2)
    neck = PartPrototypeNeck(5, num_parts=2).eval()
    neck.init_from_data([(feature_map[:4],), (feature_map[4:],)])
    outputs = append_background(neck((feature_map,)).maps).argmax(dim=1)
    assert any((outputs == labels).all() for labels in (layout, torch.tensor([1, 0, 2])[layout]))
