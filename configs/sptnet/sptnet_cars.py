_base_ = ['../_base_/methods/sptnet.py', '../_base_/datasets/cars.py']

model = dict(num_classes=196)
optim_wrapper = dict(optimizer=dict(lr=0.05), prompt=dict(optimizer=dict(lr=10.0)))
