_base_ = ['../_base_/methods/cure.py', '../_base_/datasets/cub.py']

model = dict(num_classes=200)
train_dataloader = dict(sampler=dict(type='mmpartgcd.ShuffleSampler'))
