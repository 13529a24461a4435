_base_ = ['gcd.py']

model = dict(
    losses=dict(
        _delete_=True,
        supcon=dict(type='mmpartgcd.SupConLoss'),
        pseudo=dict(
            type='mmpartgcd.SupConLoss', reads=dict(labels='pseudo_labels'), temperature=0.12, loss_weight=0.12 / 0.07
        ),
    ),
    assigner=dict(_delete_=True, type='mmpartgcd.SelectiveNeighborAssigner'),
    states=dict(
        pseudo_labels=dict(type='mmpartgcd.PseudoLabels', labeler=dict(type='mmpartgcd.SelectiveNeighborClusters'))
    ),
)
optim_wrapper = dict(paramwise_cfg=dict(custom_keys={'backbone.': dict(lr_mult=0.1)}))
param_scheduler = dict(_delete_=True, type='CosineAnnealingLR', by_epoch=True, eta_min=1e-4)
