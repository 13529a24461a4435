# Huang and Li sized for two CPU cores: the third stage of a ResNet-18, and four parts and a spare region.
_base_ = ['../_base_/methods/huang.py', '../_base_/datasets/cub_parts_224.py']

model = dict(
    backbone=dict(model_name='resnet18.tv_in1k', trainable_patterns=['layer3.*']),
    neck=dict(in_channels=256),
    head=dict(in_channels=512, num_classes=None),
)
train_dataloader = dict(drop_last=True)
optim_wrapper = dict(paramwise_cfg=dict(custom_keys={'backbone.': dict(lr_mult=0.5)}))
train_cfg = dict(max_epochs=6, val_interval=6)
