_base_ = ['../dccl/dccl_cub.py', '../_base_/cpu.py']
_base_.merge(_base_.pop('cpu'))

model = dict(head=dict(expanded_channels=1024), losses=dict(clusters=dict(schedule=[(0, 0.04), (10, 0.4)])))
param_scheduler = dict(warmup_steps=1)
