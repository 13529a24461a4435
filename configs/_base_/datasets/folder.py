# Any directory-per-class tree as a benchmark: half of its classes are known, and half of their images labelled.
_base_ = ['two_views.py']

_dataset = dict(source=dict(type='mmpartgcd.ImageFolder'), data_root='data/photos', known=0.5, labelled_fraction=0.5)
_load_with_exif = [dict(type='mmpartgcd.LoadImage')]
train_dataloader = dict(dataset=dict(_dataset, pipeline=_load_with_exif + _base_.train_dataloader.dataset.pipeline[1:]))
val_dataloader = dict(dataset=dict(_dataset, pipeline=_load_with_exif + _base_.val_dataloader.dataset.pipeline[1:]))
test_dataloader = val_dataloader
