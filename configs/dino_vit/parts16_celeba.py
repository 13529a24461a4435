_base_ = ['dino_vit_celeba.py']

model = dict(neck=dict(num_parts=16))
