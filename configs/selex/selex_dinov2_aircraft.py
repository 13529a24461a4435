_base_ = ['selex_aircraft.py']

model = dict(backbone=dict(model_name='vit_base_patch14_reg4_dinov2.lvd142m'))
