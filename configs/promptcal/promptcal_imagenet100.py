_base_ = ['../_base_/methods/promptcal.py', '../_base_/datasets/imagenet100.py']

_mining = dict(num_neighbors=10, quantile=0.5)
model = dict(num_classes=100, losses=dict(affinity=_mining, prompt_affinity=_mining))
train_cfg = dict(max_epochs=70)
first_stage = dict(train_cfg=dict(max_epochs=100))
