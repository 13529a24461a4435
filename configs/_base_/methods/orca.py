# ORCA's losses on GCD's recipe. The settings of its published DINO result are not public.
_base_ = ['../models/dino.py', '../schedules/sgd_200e.py', '../default_runtime.py']

model = dict(
    head=dict(type='mmpartgcd.CosineHead'),
    losses=dict(
        labelled=dict(type='mmpartgcd.MarginCrossEntropyLoss'),
        pairs=dict(type='mmpartgcd.PairAgreementLoss'),
        entropy=dict(type='mmpartgcd.FirstViewEntropyLoss'),
    ),
    states=dict(pseudo_labels=dict(type='mmpartgcd.PseudoLabels', labeler=dict(type='mmpartgcd.MeanUncertainty'))),
)
# The authors' prototypes have unit norm. Ours have a squared norm of 1/3, and so a third of their rate.
optim_wrapper = dict(
    paramwise_cfg=dict(flat_decay_mult=1.0, custom_keys={'head.prototypes': dict(lr_mult=1 / 3, decay_mult=3.0)})
)
