_base_ = ['simgcd.py']

# SimGCD, which is trained first unless load_from names its last checkpoint. All that is not listed here,
# such as the data, the backbone and the neck, is the same in both stages.
first_stage = dict(
    model=dict(prompt=None, states=dict(alternation=None), losses=dict(distill=dict(warmup_epochs=30))),
    optim_wrapper=_base_.optim_wrapper.copy(),
    param_scheduler=_base_.param_scheduler.copy(),
    train_cfg=dict(max_epochs=200, val_interval=10),
    default_hooks=dict(second_stage=None),
    find_unused_parameters=False,
)

model = dict(
    prompt=dict(type='mmpartgcd.SpatialPrompt'),
    losses=dict(distill=dict(warmup_epochs=10)),
    states=dict(alternation=dict(type='mmpartgcd.AlternatingPhase', period=20)),
)
default_hooks = dict(second_stage=dict(type='mmpartgcd.SecondStageHook'))
optim_wrapper = dict(
    constructor='mmpartgcd.AlternatingConstructor',
    optimizer=dict(lr=0.05, weight_decay=5e-4),
    prompt=dict(type='mmpartgcd.FiniteCheckOptimWrapper', optimizer=dict(type='SGD', lr=1.0, momentum=0.9)),
)
param_scheduler = dict(
    _delete_=True,
    model=dict(type='CosineAnnealingLR', by_epoch=True, eta_min_ratio=0.1),
    prompt=dict(type='mmpartgcd.WarmupCosineLR', by_epoch=False, warmup_steps=1000),
)
train_cfg = dict(max_epochs=1000, val_interval=50)
find_unused_parameters = True  # the prompts get no gradient in the network's phases
