_base_ = ['two_views.py']

_dataset = dict(source=dict(type='mmpartgcd.FGVCAircraft'), data_root='data/fgvc-aircraft-2013b', known='aircraft')
train_dataloader = dict(dataset=_dataset)
val_dataloader = dict(dataset=_dataset)
test_dataloader = dict(dataset=_dataset)
