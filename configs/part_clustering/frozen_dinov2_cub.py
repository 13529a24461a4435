_base_ = ['frozen_cub.py']

model = dict(backbone=dict(model_name='vit_base_patch14_dinov2.lvd142m'))
