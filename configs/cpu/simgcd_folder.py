_base_ = ['../simgcd/simgcd_folder.py', '../_base_/cpu.py']
_base_.merge(_base_.pop('cpu'))

model = dict(losses=dict(distill=dict(warmup_epochs=3)))
default_hooks = dict(warm_start=dict(centre=True))
optim_wrapper = dict(optimizer=dict(lr=0.05))
