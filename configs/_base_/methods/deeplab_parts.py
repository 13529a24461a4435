# The network and the schedule that SCOPS and Choudhury et al. share. A method adds its losses.
_base_ = ['../models/timm_parts.py', '../default_runtime.py']

model = dict(
    backbone=dict(
        model_name='resnet50.tv_in1k',
        out_indices=(4,),
        output_stride=8,
        trainable_patterns=['*conv?.weight', '*.downsample.*'],
        update_frozen_norm_stats=True,
    ),
    neck=dict(type='mmpartgcd.DeepLabNeck', in_channels=2048, last_channels=1024, num_parts=4),
    describer=dict(type='mmpartgcd.VGGFeatures', model_name='vgg19.tv_in1k', pretrained=True),
)
default_hooks = dict(checkpoint=dict(interval=1))

optim_wrapper = dict(
    type='mmpartgcd.SetwiseClipOptimWrapper',
    constructor='mmpartgcd.TrainableParamsOptimWrapperConstructor',
    optimizer=dict(type='SGD', lr=1e-5, momentum=0.9, weight_decay=5e-4),
    paramwise_cfg=dict(custom_keys={'neck.': dict(lr_mult=10)}),
    clip_grad=dict(max_norm=5.0),
)
param_scheduler = dict(type='PolyLR', power=0.9, by_epoch=True, convert_to_iter_based=True)
auto_scale_lr = dict(enable=False, base_batch_size=6)
train_cfg = dict(by_epoch=True, max_epochs=20, val_interval=5)
val_cfg = dict()
test_cfg = dict()

# A dataset's config sets `train_dataloader = _base_.training`, and sets the directory of its `foreground`.
training = dict(
    batch_size=6,
    drop_last=True,
    sampler=dict(num_draws=6 * 5000),  # 100,000 steps in all
    dataset=dict(
        pipeline=[
            dict(type='mmpartgcd.LoadImage', upright=False),
            dict(type='mmpartgcd.LoadForeground'),
            dict(type='mmpartgcd.ResizeSquare', size=256),
            dict(type='mmpartgcd.SplitForeground'),
            dict(type='mmpartgcd.ColorViews'),
            dict(type='PackInputs', algorithm_keys=['foreground', 'original', 'second_view', 'colours']),
        ]
    ),
)
