_base_ = ['../_base_/methods/cipr.py', '../_base_/datasets/cub.py']

model = dict(num_classes=200)
