_base_ = ['../_base_/methods/orca.py', '../_base_/datasets/cifar10.py']

model = dict(num_classes=10)
