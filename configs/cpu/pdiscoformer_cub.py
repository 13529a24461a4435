# PDiscoFormer sized for two CPU cores: a frozen DINOv2 ViT-S, and eight parts.
_base_ = ['../_base_/methods/pdiscoformer.py', '../_base_/datasets/cub_parts_224.py']

model = dict(
    backbone=dict(model_name='vit_small_patch14_reg4_dinov2.lvd142m', img_size=224, trainable_patterns=[]),
    neck=dict(in_channels=384, num_parts=8),
    head=dict(in_channels=384, num_classes=None),
    losses=dict(equivariance=dict(max_shift=25)),
)
default_hooks = dict(warm_start=dict(neck=True))
optim_wrapper = dict(optimizer=dict(lr=1e-6))
auto_scale_lr = dict(base_batch_size=16)
param_scheduler = dict(step_size=1)
train_cfg = dict(max_epochs=4, val_interval=4)
