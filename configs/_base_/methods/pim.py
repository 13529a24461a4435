# GCD's training with another assigner, so tools/test.py also takes a GCD checkpoint with this config.
_base_ = ['gcd.py']

model = dict(assigner=dict(type='mmpartgcd.InfoMaxAssigner'))
train_cfg = dict(val_interval=200)
