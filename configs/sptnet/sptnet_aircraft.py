_base_ = ['../_base_/methods/sptnet.py', '../_base_/datasets/aircraft.py']

model = dict(num_classes=100)
optim_wrapper = dict(optimizer=dict(lr=0.05), prompt=dict(optimizer=dict(lr=1.0)))
