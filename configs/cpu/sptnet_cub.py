# SPTNet after a first stage equal to simgcd_cub.py. This recipe only exercises the code: its 80 steps are too few to
# train the prompts, and accuracy ends below the first stage's. Use the checkpoint in <work dir>/first_stage instead.
_base_ = ['../sptnet/sptnet_cub.py', '../_base_/cpu.py']
_cpu = _base_.pop('cpu')

first_stage = dict(
    model=dict(losses=dict(distill=dict(warmup_epochs=3))),
    default_hooks=dict(_cpu.default_hooks, warm_start=dict(_cpu.default_hooks.warm_start, centre=True)),
    optim_wrapper=_cpu.optim_wrapper,
    auto_scale_lr=_cpu.auto_scale_lr,
    train_cfg=dict(max_epochs=20),
    train_dataloader=dict(batch_size=64, sampler=dict(num_draws=None)),
)
del _cpu
model = dict(
    backbone=dict(model_name='vit_small_patch16_224.dino'),
    losses=dict(distill=dict(warmup_epochs=1)),
    states=dict(alternation=dict(period=10)),
)
default_hooks = dict(logger=dict(interval=10))
optim_wrapper = dict(optimizer=dict(lr=0.001), prompt=dict(optimizer=dict(lr=1.0)))
param_scheduler = dict(prompt=dict(warmup_steps=10))
auto_scale_lr = dict(base_batch_size=16)
train_cfg = dict(max_epochs=4)
train_dataloader = dict(batch_size=16, num_workers=0, sampler=dict(num_draws=320))
val_dataloader = dict(batch_size=32, num_workers=0)
test_dataloader = val_dataloader
