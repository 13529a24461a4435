_base_ = ['../models/dino.py', '../schedules/sgd_200e.py', '../default_runtime.py']

model = dict(
    head=dict(type='mmpartgcd.ProjectionHead', expanded_channels=65536),
    losses=dict(
        supcon=dict(type='mmpartgcd.SupConLoss', loss_weight=0.35),
        infonce=dict(type='mmpartgcd.InfoNCELoss', loss_weight=0.65),
    ),
    assigner=dict(type='mmpartgcd.KMeansAssigner', restarts=100),
)
optim_wrapper = dict(paramwise_cfg=dict(flat_decay_mult=1.0))
train_cfg = dict(val_interval=50)
