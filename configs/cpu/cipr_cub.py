# Uses the augmentation of the other recipes instead of CiPR's.
_base_ = ['../_base_/methods/cipr.py', '../_base_/datasets/cub.py', '../_base_/cpu.py']
_base_.merge(_base_.pop('cpu'))

model = dict(head=dict(expanded_channels=1024))
