# Table 2.
_base_ = ['../pdisconet_cub.py']

model = dict(neck=dict(dropout=0.0))
