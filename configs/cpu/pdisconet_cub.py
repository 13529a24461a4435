# PDiscoNet sized for two CPU cores: the last two stages of a ResNet-18, and four parts.
_base_ = ['../_base_/methods/pdisconet.py', '../_base_/datasets/cub_parts_224.py']

model = dict(
    data_preprocessor=dict(mean='backbone', std='backbone'),
    backbone=dict(model_name='resnet18.tv_in1k', trainable_patterns=['layer3.*', 'layer4.*']),
    neck=dict(in_channels=512 + 256, num_parts=4),
    head=dict(in_channels=512 + 256, num_classes=None),
    # At the paper's weight of 1000, parts shrink and some vanish from these 14 x 14 maps.
    losses=dict(concentration=dict(loss_weight=100.0), equivariance=dict(max_shift=25)),
)
default_hooks = dict(warm_start=dict(neck=True))
optim_wrapper = dict(paramwise_cfg=dict(custom_keys={'head.': dict(lr_mult=100)}))
auto_scale_lr = dict(base_batch_size=16)
param_scheduler = dict(step_size=1)
train_cfg = dict(max_epochs=4, val_interval=4)
