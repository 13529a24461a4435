_base_ = ['../models/dino.py', '../schedules/sgd_200e.py', '../default_runtime.py']

# Fine-tunes 8 blocks on the labelled images alone, unless load_from names the last checkpoint of that stage.
first_stage = dict(
    model=dict(
        backbone=dict(tail_blocks=8),
        head=dict(type='mmpartgcd.KnownClassCosineHead'),
        states=dict(reset=None),
        losses=dict(
            _delete_=True,
            labelled=dict(type='mmpartgcd.LabelledCrossEntropyLoss'),
            contrast=dict(type='mmpartgcd.PrototypeContrastiveLoss'),
            energy=dict(type='mmpartgcd.PrototypeEnergyLoss'),
        ),
    ),
    train_dataloader=dict(sampler=dict(type='mmpartgcd.LabelledSampler')),
    optim_wrapper=dict(
        _base_.optim_wrapper,
        optimizer=dict(_base_.optim_wrapper.optimizer, lr=0.01),
        paramwise_cfg=dict(
            flat_decay_mult=0.0,
            custom_keys={'head.': dict(lr_mult=2.0), 'head.projection.0.bias': dict(lr_mult=2.0, decay_mult=0.0)},
        ),
    ),
    param_scheduler=_base_.param_scheduler.copy(),
    train_cfg=dict(max_epochs=30, val_interval=30),
    default_hooks=dict(second_stage=None, warm_start=dict(prototypes=False)),
)

model = dict(
    num_known=None,
    head=dict(type='mmpartgcd.PrototypeCosineHead'),
    states=dict(reset=dict(type='mmpartgcd.WardPrototypeReset')),
    losses=dict(
        labelled=dict(type='mmpartgcd.LabelledCrossEntropyLoss', loss_weight=0.5),
        # The authors' teacher divides the logits by 0.1, and again by 0.07 to 0.04.
        distill=dict(
            type='mmpartgcd.AdjustedDistillationLoss', teacher_start=0.007, teacher_end=0.004, loss_weight=0.5
        ),
        entropy=dict(type='mmpartgcd.KnownScaledEntropyLoss', loss_weight=0.5),
        consistency=dict(type='mmpartgcd.SymmetricKLLoss', loss_weight=0.5),
        energy=dict(type='mmpartgcd.PrototypeEnergyLoss', loss_weight=20.0),
    ),
)
default_hooks = dict(second_stage=dict(type='mmpartgcd.SecondStageHook', reinitialized_modules=['head', 'states']))
# In this stage, the authors' prototypes have unit norm. Ours have a squared norm of 1/3, and so a third of their rate.
optim_wrapper = dict(optimizer=dict(lr=0.05), paramwise_cfg=dict(custom_keys={'head.': dict(lr_mult=0.2 / 3)}))
