_base_ = ['dino_vit_cub.py']

model = dict(neck=dict(num_parts=8))
