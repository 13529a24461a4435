_base_ = ['../default_runtime.py']

model = dict(
    type='mmpartgcd.PartClassifier',
    precision='auto',
    data_preprocessor=dict(mean=[0.0] * 3, std=[255.0] * 3),  # the authors do not normalize
    backbone=dict(
        type='mmpartgcd.PartlyFrozenTIMM',
        model_name='resnet101.tv2_in1k',
        pretrained=True,
        features_only=True,
        out_indices=(3, 4),
    ),
    # The neck has four default losses, which `model.losses` overrides by name.
    neck=dict(type='mmpartgcd.PartPrototypeNeck', in_channels=2048 + 1024),
    head=dict(
        type='mmpartgcd.SharedLinearHead', in_channels=2048 + 1024, loss=dict(type='CrossEntropyLoss', loss_weight=2.0)
    ),
)
default_hooks = dict(warm_start=dict(neck=False), checkpoint=dict(interval=1))

optim_wrapper = dict(
    type='mmpartgcd.FiniteCheckOptimWrapper',
    constructor='mmpartgcd.TrainableParamsOptimWrapperConstructor',
    optimizer=dict(type='Adam', lr=1e-4, fused=True),
    paramwise_cfg=dict(custom_keys={'head.': dict(lr_mult=10), 'neck.modulation': dict(lr_mult=100)}),
)
param_scheduler = dict(type='StepLR', by_epoch=True, step_size=5, gamma=0.5)
auto_scale_lr = dict(enable=False, base_batch_size=20)
train_cfg = dict(by_epoch=True, max_epochs=28, val_interval=7)
val_cfg = dict()
test_cfg = dict()
