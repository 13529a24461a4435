# PDiscoNet on your own images, in <data root>/train/<class>/ and <data root>/val/<class>/.
_base_ = ['pdisconet_cub.py']

_dataset = dict(_delete_=True, type='mmpartgcd.PartDataset', source=dict(type='mmpartgcd.ImageFolder'))
_load_with_exif = [dict(type='mmpartgcd.LoadImage')]
_train_pipeline = _load_with_exif + _base_.train_dataloader.dataset.pipeline[1:]
_val_pipeline = _load_with_exif + _base_.val_dataloader.dataset.pipeline[1:]
train_dataloader = dict(dataset=dict(_dataset, data_root='data/photos/train', pipeline=_train_pipeline))
val_dataloader = dict(dataset=dict(_dataset, data_root='data/photos/val', pipeline=_val_pipeline, test_mode=True))
test_dataloader = val_dataloader
val_evaluator = [dict(type='mmpartgcd.Top1Accuracy')]
test_evaluator = val_evaluator
