_base_ = ['../_base_/methods/sptnet.py', '../_base_/datasets/imagenet100.py']

model = dict(num_classes=100)
optim_wrapper = dict(optimizer=dict(lr=0.003), prompt=dict(optimizer=dict(lr=5.0)))
