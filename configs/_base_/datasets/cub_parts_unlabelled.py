# CUB for methods without a classifier: uncropped images at 256 pixels. Each method adds its training views.
_base_ = ['cub_parts.py']

_load, _resize, _pack = _base_.val_dataloader.dataset.pipeline
_resize.size = 256
val_dataloader = dict(dataset=dict(pipeline=[_load, _resize, _pack], more_passes=dict(crop=None)))
test_dataloader = val_dataloader
val_evaluator = _base_.val_evaluator[:-1]
test_evaluator = val_evaluator
