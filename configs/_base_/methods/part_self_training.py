# Fine-tunes 8 blocks on the labels and on the confident members of part_clustering.py's clusters, found each epoch.
_base_ = ['../models/dino.py', '../models/soft_parts.py', '../schedules/sgd_200e.py', '../default_runtime.py']

_apl = _base_.pop('apl')
# The kernel classifier's scores for its own training images would overstate the confidence of their clusters.
_assigner = dict(type='mmpartgcd.SizePriorAssigner')
model = dict(
    backbone=dict(tail_blocks=8, dynamic_img_size=True, drop_path_rate=0.1),
    neck=_apl.neck,
    head=dict(type='mmpartgcd.CosineHead'),
    states=dict(
        clusters=dict(
            type='mmpartgcd.ClusterPseudoLabels', assigner=_assigner, keep_schedule=[(0, 0.0), (0.15, 0.4), (1, 0.9)]
        )
    ),
    losses=dict(
        pseudo_labelled=dict(type='mmpartgcd.LabelledCrossEntropyLoss', reads=dict(labels='pseudo_labels')),
        cohesion=_apl.losses.cohesion,
    ),
    assigner=dict(type='mmpartgcd.DiscriminativeAssigner'),
)
del _apl, _assigner
default_hooks = dict(warm_start=dict(centre=True))
optim_wrapper = dict(
    optimizer=dict(_delete_=True, type='AdamW', lr=5e-5, weight_decay=0.05, fused=True),
    paramwise_cfg=dict(custom_keys={'head.': dict(lr_mult=10.0)}),
)
param_scheduler = dict(_delete_=True, type='mmpartgcd.WarmupCosineLR', by_epoch=False, warmup_steps=50)
auto_scale_lr = dict(base_batch_size=64)
train_cfg = dict(max_epochs=14, val_interval=14)
