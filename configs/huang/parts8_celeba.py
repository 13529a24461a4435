_base_ = ['huang_celeba.py']

model = dict(neck=dict(num_parts=8 + 1))
