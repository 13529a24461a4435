# pdisconet_cub.py with its augmentation on the model's device, for machines with few CPU cores to a GPU.
_base_ = ['pdisconet_cub.py']

_load, _resize, *_augment, _pack = _base_.train_dataloader.dataset.pipeline
model = dict(data_preprocessor=dict(type='mmpartgcd.AugmentingPreprocessor', augment=_augment))
train_dataloader = dict(collate_fn=dict(type='pseudo_collate'), dataset=dict(pipeline=[_load, _resize, _pack]))
