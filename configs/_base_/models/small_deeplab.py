# Scales SCOPS and Choudhury et al. down to two CPU cores: a ResNet-18 up to its third stage, VGG-16, and 500 steps
# of Adam. A config lists this beside the paper's config, and takes its keys from `_base_.small`.
small = dict(
    model=dict(
        backbone=dict(
            model_name='resnet18.tv_in1k',
            out_indices=(3,),
            trainable_patterns=['layer3.*conv?.weight'],
            update_frozen_norm_stats=False,
        ),
        neck=dict(in_channels=256, last_channels=None, dilations=(1, 3, 6), upsample_factor=2),
        describer=dict(model_name='vgg16.tv_in1k'),
    ),
    optim_wrapper=dict(optimizer=dict(_delete_=True, type='Adam', lr=1e-4)),
    train_cfg=dict(max_epochs=2, val_interval=2),
    train_dataloader=dict(num_workers=0, sampler=dict(num_draws=None), dataset=dict(foreground='saliency')),
    val_dataloader=dict(batch_size=8, num_workers=0),
)
