_base_ = ['../models/timm_parts.py', '../default_runtime.py']

model = dict(
    backbone=dict(
        model_name='resnet101.tv_in1k',
        out_indices=(3,),
    ),
    # The neck has no background channel, so K parts need K + 1 regions. Its default loss is `shaping`.
    neck=dict(type='mmpartgcd.RegionGroupingNeck', in_channels=1024, num_parts=4 + 1),
    head=dict(type='mmpartgcd.NormedLinearHead', in_channels=2048),
)
default_hooks = dict(checkpoint=dict(interval=1))

optim_wrapper = dict(
    type='mmpartgcd.FiniteCheckOptimWrapper',
    constructor='mmpartgcd.TrainableParamsOptimWrapperConstructor',
    optimizer=dict(type='SGD', lr=1e-2, momentum=0.9, weight_decay=5e-4),
    paramwise_cfg=dict(custom_keys={'backbone.': dict(lr_mult=0.05)}),
)
param_scheduler = dict(type='CosineAnnealingLR', by_epoch=True, convert_to_iter_based=True)
auto_scale_lr = dict(enable=False, base_batch_size=16)
train_cfg = dict(by_epoch=True, max_epochs=150, val_interval=25)
val_cfg = dict()
test_cfg = dict()
