_base_ = ['../cms/cms_cifar10.py', '../_base_/models/apl.py']

model = _base_.apl
