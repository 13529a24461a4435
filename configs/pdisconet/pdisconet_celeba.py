_base_ = ['../_base_/methods/pdisconet.py', '../_base_/datasets/celeba_parts.py']

model = dict(neck=dict(num_parts=16), head=dict(num_classes=10177))
param_scheduler = dict(step_size=3)
train_cfg = dict(max_epochs=15, val_interval=5)
