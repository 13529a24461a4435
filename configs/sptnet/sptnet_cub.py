_base_ = ['../_base_/methods/sptnet.py', '../_base_/datasets/cub.py']

model = dict(num_classes=200, losses=dict(entropy=dict(loss_weight=0.65 * 2)))
optim_wrapper = dict(optimizer=dict(lr=0.05), prompt=dict(optimizer=dict(lr=25.0)))
