_base_ = ['../models/dino.py', '../schedules/sgd_200e.py', '../default_runtime.py']

model = dict(
    head=dict(type='mmpartgcd.ProjectionHead', expanded_channels=768),
    losses=dict(
        supcon=dict(type='mmpartgcd.SupConLoss', loss_weight=0.35),
        mean_shift=dict(type='mmpartgcd.MeanShiftContrastiveLoss', temperature=0.25, loss_weight=0.65),
    ),
    assigner=dict(type='mmpartgcd.WardAssigner', reads='embeddings'),
    states=dict(memory=dict(type='mmpartgcd.MemoryBank')),
)
optim_wrapper = dict(optimizer=dict(lr=0.05), paramwise_cfg=dict(flat_decay_mult=1.0))
param_scheduler = dict(eta_min_ratio=5e-3)
train_cfg = dict(val_interval=50)
