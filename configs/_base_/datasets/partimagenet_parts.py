_base_ = ['parts.py']

_size = 256  # as in the authors' code at the time of the paper; their last version has 224
_load = _base_.steps.load
_resize = dict(type='mmpartgcd.ResizeShortSide', size=_size)
_pack = dict(type='PackInputs', algorithm_keys=['part_mask', 'keypoints'])
_augment = [_base_.steps.flip, *_base_.steps.augment, dict(type='torchvision/RandomCrop', size=_size)]
_data = dict(source=dict(type='mmpartgcd.PartImageNet'), data_root='data/PartImageNet_OOD')

train_dataloader = dict(dataset=dict(_data, pipeline=[_load, _resize, *_augment, dict(type='PackInputs')]))
# Parts are scored on uncropped images, and the accuracy on center crops.
val_dataloader = dict(
    dataset=dict(
        _data,
        pipeline=[_load, dict(type='mmpartgcd.RasterizePartMask'), _resize, _pack],
        more_passes=dict(
            crop=dict(pipeline=[_load, _resize, dict(type='mmpartgcd.CenterCropWithAnnotations', size=_size), _pack])
        ),
    )
)
test_dataloader = val_dataloader
val_evaluator = [
    dict(type='mmpartgcd.MaskAgreement'),
    dict(type='mmpartgcd.KeypointAgreement', prefix='centroids'),
    dict(type='mmpartgcd.Top1Accuracy', on='crop'),
]
test_evaluator = val_evaluator
