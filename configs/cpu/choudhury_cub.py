# It reads masks from `saliency` in the dataset's folder, which tools/saliency.py can fill.
_base_ = ['../choudhury/choudhury_cub.py', '../_base_/models/small_deeplab.py']

model, optim_wrapper, train_cfg, train_dataloader, val_dataloader = _base_.small.values()
model.describer.layers = ['relu3_2', 'relu5_3']

train_dataloader.dataset.pipeline = _base_.train_dataloader.dataset.pipeline
train_dataloader.dataset.pipeline[3].size = 128  # a box then has about the scale that it has in the test's crops
_load, _mask, _resize, _split, _pack = _base_.val_dataloader.dataset.pipeline
_centre = [dict(_resize, size=224), dict(type='mmpartgcd.CenterCropWithAnnotations', size=224)]
val_dataloader.dataset = dict(foreground='saliency', pipeline=[_load, _mask, *_centre, _split, _pack])
test_dataloader = val_dataloader
