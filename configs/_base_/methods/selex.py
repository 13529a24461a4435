# SelEx as its authors corrected it in November 2026, with their settings for CUB.
_base_ = ['gcd.py']

model = dict(
    backbone=dict(tail_blocks=2),
    losses=dict(
        _delete_=True,
        views=dict(type='mmpartgcd.ExpertiseViewLoss', smoothing=0.75, temperature=0.25, loss_weight=0.65),
        supcon=dict(type='mmpartgcd.DistanceSupConLoss', loss_weight=0.35 / 2),
        hierarchy=dict(type='mmpartgcd.HierarchyLoss', loss_weight=0.35 / 2),
    ),
    assigner=dict(type='mmpartgcd.BalancedKMeansAssigner', restarts=10),
    states=dict(
        pseudo_labels=dict(
            type='mmpartgcd.PseudoLabels', labeler=dict(type='mmpartgcd.ClusterHierarchy'), augmented=True
        )
    ),
)
optim_wrapper = dict(optimizer=dict(weight_decay=1e-4))
train_cfg = dict(max_epochs=50)
