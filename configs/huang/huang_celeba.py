# The authors' schedule, but on identities, as PDiscoNet trains. They train on the 40 attributes.
_base_ = ['../_base_/methods/huang.py', '../_base_/datasets/celeba_parts.py']

model = dict(head=dict(num_classes=10177), losses=dict(shaping=dict(loss_weight=0.1)))
optim_wrapper = dict(optimizer=dict(lr=0.1, weight_decay=1e-4))
param_scheduler = dict(_delete_=True, type='MultiStepLR', by_epoch=True, milestones=[5], gamma=0.1)
auto_scale_lr = dict(base_batch_size=32)
train_cfg = dict(max_epochs=10, val_interval=5)

_load, _resize, _jitter, *_, _pack = _base_.train_dataloader.dataset.pipeline
_steps = [_load, dict(_resize, type='mmpartgcd.ResizeSquare'), _base_.steps.flip, _jitter, _pack]
train_dataloader = dict(batch_size=32, drop_last=True, dataset=dict(pipeline=_steps))
