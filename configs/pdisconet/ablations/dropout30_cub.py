# Table 3.
_base_ = ['../parts8_cub.py']

model = dict(neck=dict(dropout=0.3))
