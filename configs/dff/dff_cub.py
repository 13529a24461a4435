_base_ = ['../_base_/methods/dff.py', '../_base_/datasets/cub_parts_unlabelled.py']

train_dataloader = _base_.fitting
