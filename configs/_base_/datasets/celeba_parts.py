_base_ = ['parts.py']

_size = 256
_load = _base_.steps.load
_resize = dict(type='mmpartgcd.ResizeShortSide', size=_size)
_pack = dict(type='PackInputs', algorithm_keys=['keypoints'])
_augment = [*_base_.steps.augment, dict(type='torchvision/RandomCrop', size=_size)]
_data = dict(source=dict(type='mmpartgcd.CelebA'), data_root='data/celeba')

train_dataloader = dict(dataset=dict(_data, pipeline=[_load, _resize, *_augment, dict(type='PackInputs')]))
# Parts are scored on uncropped images.
val_dataloader = dict(dataset=dict(_data, pipeline=[_load, _resize, _pack], more_passes=dict(fit=dict(split='fit'))))
test_dataloader = val_dataloader
val_evaluator = [dict(type='mmpartgcd.KeypointRegression', between=(0, 1)), dict(type='mmpartgcd.KeypointAgreement')]
test_evaluator = val_evaluator
