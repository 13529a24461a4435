_base_ = ['two_views.py']

_dataset = dict(source=dict(type='mmpartgcd.CUB'), data_root='data/CUB_200_2011', known='cub')
train_dataloader = dict(dataset=_dataset)
val_dataloader = dict(dataset=_dataset)
test_dataloader = dict(dataset=_dataset)
