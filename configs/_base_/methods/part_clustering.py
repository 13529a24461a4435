# Clusters frozen features: residual parts, whitening, mean shift, and soft k-means with a prior on class sizes.
_base_ = ['kmeans.py', '../models/soft_parts.py']

model = dict(neck=_base_.pop('apl').neck, assigner=dict(_delete_=True, type='mmpartgcd.SizePriorAssigner'))
default_hooks = dict(view_bank=dict(train_views=1))
