_base_ = ['../_base_/methods/cms.py', '../_base_/datasets/cifar10.py']

# The authors give no recipe for CIFAR-10; this is theirs for CIFAR-100.
model = dict(num_classes=10, losses=dict(mean_shift=dict(temperature=0.3)))
optim_wrapper = dict(optimizer=dict(lr=0.01))
param_scheduler = dict(eta_min_ratio=1e-3)
