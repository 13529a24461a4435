# Dino ViT sized for two CPU cores: patches of 16 pixels that do not overlap, 256 images to fit on, and no CRF.
_base_ = ['../_base_/methods/dino_vit.py', '../_base_/datasets/cub_parts_224.py']

model = dict(
    backbone=dict(model_name='vit_small_patch16_224.dino', stride=16, heads=None),
    neck=dict(interval=5),  # there are a fifteenth as many cells
)
_base_.model.pop('refiner')  # unlike None, this lets --cfg-options put it back
default_hooks = dict(warm_start=dict(num_images=256))
val_evaluator = _base_.val_evaluator[:-1]
test_evaluator = val_evaluator
