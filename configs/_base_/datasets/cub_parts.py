_base_ = ['parts.py']

_size = 448
_load = _base_.steps.load
_resize = dict(type='mmpartgcd.ResizeShortSide', size=_size)
_pack = dict(type='PackInputs', algorithm_keys=['keypoints', 'bbox'])
_augment = [_base_.steps.flip, *_base_.steps.augment, dict(type='torchvision/RandomCrop', size=_size)]
_data = dict(source=dict(type='mmpartgcd.CUB'), data_root='data/CUB_200_2011')

train_dataloader = dict(
    batch_size=15, dataset=dict(_data, pipeline=[_load, _resize, *_augment, dict(type='PackInputs')])
)
# Parts are scored on uncropped images, and the accuracy on center crops.
val_dataloader = dict(
    dataset=dict(
        _data,
        source=dict(_data['source'], with_keypoints=True),
        pipeline=[_load, _resize, _pack],
        more_passes=dict(
            fit=dict(split='train'),
            crop=dict(pipeline=[_load, _resize, dict(type='mmpartgcd.CenterCropWithAnnotations', size=_size), _pack]),
        ),
    )
)
test_dataloader = val_dataloader
val_evaluator = [
    dict(type='mmpartgcd.KeypointRegression'),
    dict(type='mmpartgcd.KeypointAgreement'),
    dict(type='mmpartgcd.Top1Accuracy', on='crop'),
]
test_evaluator = val_evaluator
