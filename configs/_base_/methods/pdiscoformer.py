_base_ = ['pdisconet.py']

model = dict(
    data_preprocessor=dict(mean='backbone', std='backbone'),
    backbone=dict(
        _delete_=True,
        type='mmpartgcd.PartlyFrozenTIMM',
        model_name='vit_base_patch14_reg4_dinov2.lvd142m',
        pretrained=True,
        trainable_patterns=['cls_token', 'reg_token', 'pos_embed'],
    ),
    neck=dict(in_channels=768, num_parts=8, layer_norm=True, gumbel=True),
    head=dict(in_channels=768, loss=dict(loss_weight=1.0), init_cfg=dict(type='TruncNormal', layer='Linear', std=0.02)),
    losses=dict(
        concentration=None,
        presence=dict(border=0, background=False),
        total_variation=dict(type='mmpartgcd.TotalVariationLoss'),
        entropy=dict(type='mmpartgcd.MapEntropyLoss'),
        background=dict(type='mmpartgcd.BackgroundPresenceLoss', loss_weight=2.0),
    ),
)
# A dataset's config sets the learning rate to 1e-6 * sqrt(global batch size / 16).
optim_wrapper = dict(
    clip_grad=dict(max_norm=2.0),
    paramwise_cfg=dict(
        custom_keys={
            'neck.prototypes': dict(lr_mult=1e3),
            'neck.modulation': dict(lr_mult=1e4),
            'head.': dict(lr_mult=1e4),
        }
    ),
)
auto_scale_lr = dict(rule='sqrt')
param_scheduler = dict(step_size=4)
