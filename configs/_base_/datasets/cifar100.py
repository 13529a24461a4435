_base_ = ['two_views.py']

_dataset = dict(source=dict(type='mmpartgcd.CIFAR100'), data_root='data/cifar100', known='cifar100')
train_dataloader = dict(dataset=_dataset)
val_dataloader = dict(dataset=_dataset)
test_dataloader = dict(dataset=_dataset)
