_base_ = ['../_base_/methods/dino_vit.py', '../_base_/datasets/partimagenet_parts.py']

model = dict(neck=dict(num_parts=8))
train_dataloader = _base_.fitting
val_dataloader = dict(dataset=dict(more_passes=dict(crop=None)))
test_dataloader = val_dataloader
val_evaluator = _base_.val_evaluator[:-1]
test_evaluator = val_evaluator
