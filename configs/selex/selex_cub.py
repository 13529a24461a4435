_base_ = ['../_base_/methods/selex.py', '../_base_/datasets/cub.py']

model = dict(num_classes=200)
train_dataloader = dict(sampler=dict(favor_labelled=True))
