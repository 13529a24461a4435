# It reads saliency maps from `saliency` in the dataset's folder, which tools/saliency.py can fill.
_base_ = ['../scops/scops_cub.py', '../_base_/models/small_deeplab.py']

model, optim_wrapper, train_cfg, train_dataloader, val_dataloader = _base_.small.values()
model.describer.layers = ['relu5_2', 'relu5_3']

train_dataloader.dataset.pipeline = _base_.train_dataloader.dataset.pipeline
train_dataloader.dataset.pipeline[3].size = 128  # a box then has about the scale that it has in the test's crops
_load, _resize, _pack = _base_.val_dataloader.dataset.pipeline
val_dataloader.dataset = dict(
    pipeline=[_load, dict(_resize, size=224), dict(type='mmpartgcd.CenterCropWithAnnotations', size=224), _pack]
)
test_dataloader = val_dataloader
