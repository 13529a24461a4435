_base_ = ['../_base_/methods/scops.py', '../_base_/datasets/celeba_parts.py']

model = dict(neck=dict(num_parts=8))
train_dataloader = _base_.training
train_dataloader.dataset.foreground = 'Saliency_Wild'
