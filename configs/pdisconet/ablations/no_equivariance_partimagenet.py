# Table 2.
_base_ = ['../pdisconet_partimagenet.py']

model = dict(losses=dict(equivariance=None))
