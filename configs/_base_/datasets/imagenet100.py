_base_ = ['two_views.py']

_dataset = dict(source=dict(type='mmpartgcd.ImageNet100'), data_root='data/imagenet', known='imagenet100')
train_dataloader = dict(dataset=_dataset)
val_dataloader = dict(dataset=_dataset)
test_dataloader = dict(dataset=_dataset)
