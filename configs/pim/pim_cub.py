_base_ = ['../_base_/methods/pim.py', '../_base_/datasets/cub.py']

model = dict(num_classes=200)
