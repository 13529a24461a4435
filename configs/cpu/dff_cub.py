# DFF sized for two CPU cores: VGG-16, and 256 images to fit on.
_base_ = ['../_base_/methods/dff.py', '../_base_/datasets/cub_parts_224.py']

model = dict(backbone=dict(model_name='vgg16.tv_in1k', layers=['relu5_3']))
default_hooks = dict(warm_start=dict(num_images=256))
val_evaluator = _base_.val_evaluator[:-1]
test_evaluator = val_evaluator
