# RS+ has no public code. This is RankStats with one head, on GCD's recipe.
_base_ = ['../models/dino.py', '../schedules/sgd_200e.py', '../default_runtime.py']

model = dict(
    num_known=None,  # set from the dataset
    head=dict(type='mmpartgcd.LinearHead'),
    losses=dict(
        labelled=dict(type='mmpartgcd.KnownCrossEntropyLoss'),
        pairs=dict(type='mmpartgcd.RankStatisticsLoss'),
        consistency=dict(type='mmpartgcd.ViewConsistencyLoss', loss_weight=5.0),
    ),
)
optim_wrapper = dict(optimizer=dict(lr=0.001), paramwise_cfg=dict(flat_decay_mult=1.0))
