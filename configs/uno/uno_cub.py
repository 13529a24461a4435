_base_ = ['../_base_/methods/uno.py', '../_base_/datasets/cub.py']

model = dict(num_classes=200)
