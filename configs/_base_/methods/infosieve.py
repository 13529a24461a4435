_base_ = ['gcd.py']

model = dict(
    num_known=None,  # set from the dataset
    backbone=dict(tail_blocks=2),
    losses=dict(
        _delete_=True,
        views=dict(type='mmpartgcd.SmoothedViewLoss', smoothing=1.0, loss_weight=0.65),
        supcon=dict(type='mmpartgcd.DistanceSupConLoss', loss_weight=0.35 / 2),
        pseudo=dict(type='mmpartgcd.DistanceSupConLoss', reads=dict(labels='pseudo_labels'), loss_weight=0.35 / 2),
        codes=dict(type='mmpartgcd.CategoryCodeLoss', smoothing=1.0),
    ),
    assigner=dict(type='mmpartgcd.BalancedKMeansAssigner', restarts=10),
    states=dict(
        pseudo_labels=dict(
            type='mmpartgcd.PseudoLabels', labeler=dict(type='mmpartgcd.BalancedClusters'), augmented=True
        )
    ),
)
optim_wrapper = dict(optimizer=dict(weight_decay=1e-4))
