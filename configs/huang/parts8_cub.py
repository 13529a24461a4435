_base_ = ['huang_cub.py']

model = dict(neck=dict(num_parts=8 + 1))
