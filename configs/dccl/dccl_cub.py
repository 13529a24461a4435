_base_ = ['../_base_/methods/dccl.py', '../_base_/datasets/cub.py']

model = dict(num_classes=200)
