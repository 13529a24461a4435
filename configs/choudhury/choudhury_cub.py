_base_ = ['../_base_/methods/deeplab_parts.py', '../_base_/datasets/cub_parts_unlabelled.py']

model = dict(
    neck=dict(background=False),
    describer=dict(layers=['relu3_2', 'relu5_4'], scales=[0.33, 1.0]),
    losses=dict(
        descriptors=dict(type='mmpartgcd.DescriptorVarianceLoss', loss_weight=5.0),
        colours=dict(type='mmpartgcd.ColorVarianceLoss', loss_weight=30.0),
        contrastive=dict(type='mmpartgcd.PartIdentityLoss', loss_weight=2300.0),
        equivariance=dict(type='mmpartgcd.MaskedEquivarianceLoss', loss_weight=5700.0),
    ),
)

_load, _mask, _stretch, _split, _views, _pack = _base_.training.dataset.pipeline
_views.update(jitter_prob=0.8, grayscale_prob=0.2, augment_first_view=True)
train_dataloader = _base_.training
train_dataloader.dataset = dict(
    foreground='segmentations',
    source=dict(with_keypoints=True),
    pipeline=[_load, _mask, dict(type='mmpartgcd.CropBox'), _stretch, _base_.steps.flip, _split, _views, _pack],
)

# The background comes from the masks, so tests need them too.
_, _resize, _annotate = _base_.val_dataloader.dataset.pipeline
_annotate.algorithm_keys.append('foreground')
val_dataloader = dict(dataset=dict(foreground='segmentations', pipeline=[_load, _mask, _resize, _split, _annotate]))
test_dataloader = val_dataloader
