_base_ = ['pdisconet_cub.py']

model = dict(neck=dict(num_parts=8))
