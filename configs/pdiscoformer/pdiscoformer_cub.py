_base_ = ['../_base_/methods/pdiscoformer.py', '../_base_/datasets/cub_parts.py']

_size, _batch = 518, 32
model = dict(
    backbone=dict(img_size=_size),
    head=dict(num_classes=200),
    losses=dict(equivariance=dict(max_shift=round(0.11 * _size))),
)
optim_wrapper = dict(optimizer=dict(lr=1e-6 * (_batch / 16) ** 0.5))
auto_scale_lr = dict(base_batch_size=_batch)

# There is no colour jitter, and all metrics read the centre crop.
_load, _resize, _flip, _, _affine, _crop, _pack = _base_.train_dataloader.dataset.pipeline
_resize.size = _crop.size = _size
train_dataloader = dict(
    batch_size=_batch, drop_last=True, dataset=dict(pipeline=[_load, _resize, _flip, _affine, _crop, _pack])
)
_centre = [_resize, dict(type='mmpartgcd.CropCentre', size=_size), _base_.val_dataloader.dataset.pipeline[-1]]
val_dataloader = dict(dataset=dict(pipeline=[_load, *_centre], more_passes=dict(crop=None)))
test_dataloader = val_dataloader
val_evaluator = [*_base_.val_evaluator[:-1], dict(type='mmpartgcd.Top1Accuracy')]
test_evaluator = val_evaluator
