_base_ = ['../_base_/methods/pdiscoformer.py', '../_base_/datasets/partimagenet_parts.py']

_size, _batch = 224, 128
model = dict(
    backbone=dict(img_size=_size),
    head=dict(num_classes=110),
    losses=dict(equivariance=dict(max_shift=round(0.11 * _size))),
)
optim_wrapper = dict(optimizer=dict(lr=1e-6 * (_batch / 16) ** 0.5))
auto_scale_lr = dict(base_batch_size=_batch)

train_dataloader, val_dataloader = _base_.center_crops.values()
train_dataloader.batch_size = _batch
val_dataloader.dataset.pipeline.insert(1, dict(type='mmpartgcd.RasterizePartMask'))
test_dataloader = val_dataloader
val_evaluator = [*_base_.val_evaluator[:-1], dict(type='mmpartgcd.Top1Accuracy')]
test_evaluator = val_evaluator
