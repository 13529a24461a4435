_base_ = ['../_base_/methods/huang.py', '../_base_/datasets/cub_parts.py']

model = dict(head=dict(num_classes=200))
_steps = [step for step in _base_.train_dataloader.dataset.pipeline if 'Affine' not in step['type']]
train_dataloader = dict(batch_size=16, drop_last=True, dataset=dict(pipeline=_steps))
