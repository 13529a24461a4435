_base_ = ['two_views.py']

_dataset = dict(source=dict(type='mmpartgcd.StanfordCars'), data_root='data/stanford_cars', known='cars')
train_dataloader = dict(dataset=_dataset)
val_dataloader = dict(dataset=_dataset)
test_dataloader = dict(dataset=_dataset)
