_base_ = ['../_base_/methods/gpc.py', '../_base_/datasets/imagenet100.py']

model = dict(num_classes=100)
