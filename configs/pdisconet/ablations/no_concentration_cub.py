# Table 2.
_base_ = ['../pdisconet_cub.py']

model = dict(losses=dict(concentration=None))
