_base_ = ['../_base_/methods/dccl.py', '../_base_/datasets/cifar100.py']

model = dict(num_classes=100)
