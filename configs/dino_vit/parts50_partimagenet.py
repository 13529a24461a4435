_base_ = ['dino_vit_partimagenet.py']

model = dict(neck=dict(num_parts=50))
