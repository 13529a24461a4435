_base_ = ['../_base_/methods/simgcd.py', '../_base_/datasets/cifar100.py']

model = dict(num_classes=100, losses=dict(entropy=dict(loss_weight=0.65 * 4)))
