_base_ = ['../rankstats/rankstats_cub.py', '../_base_/cpu.py']
_base_.merge(_base_.pop('cpu'))

model = dict(losses=dict(consistency=dict(ramp_epochs=5)))
optim_wrapper = dict(optimizer=dict(lr=0.001))
