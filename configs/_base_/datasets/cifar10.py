_base_ = ['two_views.py']

_dataset = dict(source=dict(type='mmpartgcd.CIFAR10'), data_root='data/cifar10', known='cifar10')
train_dataloader = dict(dataset=_dataset)
val_dataloader = dict(dataset=_dataset)
test_dataloader = dict(dataset=_dataset)
