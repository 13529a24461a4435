_base_ = ['pdisconet_celeba.py']

model = dict(neck=dict(num_parts=4))
