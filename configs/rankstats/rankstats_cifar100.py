_base_ = ['../_base_/methods/rankstats.py', '../_base_/datasets/cifar100.py']

model = dict(num_classes=100)
