_base_ = ['../_base_/methods/part_clustering.py', '../_base_/datasets/cub.py']

model = dict(num_classes=200)
# The neck is initialized from the evaluation views, so one cache serves both loaders.
train_dataloader = dict(dataset=dict(pipeline=_base_.val_dataloader.dataset.pipeline))
