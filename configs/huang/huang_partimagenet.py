# Only alpha is published for this dataset. The rest is as on CUB.
_base_ = ['../_base_/methods/huang.py', '../_base_/datasets/partimagenet_parts.py']

model = dict(neck=dict(num_parts=8 + 1), head=dict(num_classes=110), losses=dict(shaping=dict(alpha=0.002)))
_steps = [step for step in _base_.train_dataloader.dataset.pipeline if 'Affine' not in step['type']]
train_dataloader = dict(batch_size=16, drop_last=True, dataset=dict(pipeline=_steps))
