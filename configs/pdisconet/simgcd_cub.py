# PDiscoNet's neck and priors under category discovery. The equivariance needs live augmentation.
_base_ = ['../simgcd/simgcd_cub.py']

model = dict(
    # A cosine has huge gradients at the short vectors that pooling by area gives, or at zero if all parts drop.
    neck=dict(type='mmpartgcd.PartPrototypeNeck', num_parts=8, layer_norm=True, dropout=0.0),
    losses=dict(
        concentration=dict(type='mmpartgcd.ConcentrationLoss', loss_weight=1000.0),
        orthogonality=dict(type='mmpartgcd.OrthogonalityLoss'),
        equivariance=dict(type='mmpartgcd.EquivarianceLoss'),
        presence=dict(type='mmpartgcd.PresenceLoss'),
    ),
)
optim_wrapper = dict(clip_grad=dict(max_norm=2.0))
