_base_ = ['../_base_/methods/cms.py', '../_base_/datasets/cifar100.py']

model = dict(num_classes=100, losses=dict(mean_shift=dict(temperature=0.3)))
optim_wrapper = dict(optimizer=dict(lr=0.01))
param_scheduler = dict(eta_min_ratio=1e-3)
