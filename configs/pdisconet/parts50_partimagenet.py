_base_ = ['pdisconet_partimagenet.py']

model = dict(neck=dict(num_parts=50))
