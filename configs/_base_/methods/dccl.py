# The authors released settings only for CUB. All datasets use them here.
_base_ = ['gcd.py']

_auxiliary = dict(features='side_features', pseudo_labels='side_pseudo_labels')

model = dict(
    backbone=dict(train_norm=True),
    losses=dict(clusters=dict(type='mmpartgcd.PrototypeLoss', reads=_auxiliary, schedule=[(0, 0.04), (99, 0.4)])),
    states=dict(
        pseudo_labels=dict(
            type='mmpartgcd.MomentumPrototypes', labeler=dict(type='mmpartgcd.GraphCommunities'), reads=_auxiliary
        ),
        aux_batch=dict(type='mmpartgcd.ClusterBatch'),
    ),
)
param_scheduler = dict(_delete_=True, type='mmpartgcd.WarmupCosineLR', by_epoch=True, warmup_steps=5)
