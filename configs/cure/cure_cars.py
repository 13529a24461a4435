_base_ = ['../_base_/methods/cure.py', '../_base_/datasets/cars.py']

model = dict(num_classes=196)
train_dataloader = dict(sampler=dict(type='mmpartgcd.ShuffleSampler'))
