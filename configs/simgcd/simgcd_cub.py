_base_ = ['../_base_/methods/simgcd.py', '../_base_/datasets/cub.py']

model = dict(num_classes=200, losses=dict(entropy=dict(loss_weight=0.65 * 2)))
