_base_ = ['../promptcal/promptcal_cub.py', '../_base_/cpu.py']
_base_.merge(_base_.pop('cpu'))

# Prompts in the last block only, so that the trunk can be cached. The stages share the 20 epochs, without ImageNet.
_head, _mining = dict(expanded_channels=1024), dict(num_compared=256)
model = dict(
    backbone=dict(num_prompted_blocks=1),
    head=_head,
    more_heads=dict(prompt=_head),
    teacher_momentum=0.99,
    states=dict(queue=dict(size=1024), prompt_queue=dict(size=1024)),
    losses=dict(affinity=_mining, prompt_affinity=_mining),
)
train_cfg = dict(max_epochs=7)
first_stage = dict(
    model=dict(losses=dict(reference=None), states=dict(reference=None)),
    optim_wrapper=_base_.optim_wrapper.copy(),
    train_cfg=dict(max_epochs=13),
)
