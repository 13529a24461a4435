# UNO+ has no public code. This is UNO on GCD's recipe, where unlabeled images may take known classes.
_base_ = ['../models/dino.py', '../schedules/sgd_200e.py', '../default_runtime.py']

model = dict(
    num_known=None,  # set from the dataset
    head=dict(type='mmpartgcd.EnsembleHead'),
    losses=dict(swapped=dict(type='mmpartgcd.SwappedSinkhornLoss')),
    states=dict(best_head=dict(type='mmpartgcd.HeadLossTracker', loss='swapped')),
)
optim_wrapper = dict(paramwise_cfg=dict(flat_decay_mult=1.0))
