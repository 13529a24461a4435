# As the authors' released model: box crops, with the true silhouettes as saliency.
_base_ = ['../_base_/methods/scops.py', '../_base_/datasets/cub_parts_unlabelled.py']

train_dataloader = _base_.training
train_dataloader.dataset.update(foreground='segmentations', source=dict(with_keypoints=True))
train_dataloader.dataset.pipeline.insert(2, dict(type='mmpartgcd.CropBox'))
train_cfg = dict(max_epochs=12, val_interval=4)
