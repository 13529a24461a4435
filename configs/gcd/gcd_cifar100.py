_base_ = ['../_base_/methods/gcd.py', '../_base_/datasets/cifar100.py']

model = dict(num_classes=100)
