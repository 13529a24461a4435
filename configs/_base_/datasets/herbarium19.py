_base_ = ['two_views.py']

_dataset = dict(source=dict(type='mmpartgcd.Herbarium19'), data_root='data/herbarium_19', known='herbarium19')
train_dataloader = dict(dataset=_dataset)
val_dataloader = dict(dataset=_dataset)
test_dataloader = dict(dataset=_dataset)
