_base_ = ['huang_celeba.py']

model = dict(neck=dict(num_parts=16 + 1))
