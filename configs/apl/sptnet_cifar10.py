_base_ = ['../sptnet/sptnet_cifar10.py', '../_base_/models/apl.py']

model = _base_.apl
