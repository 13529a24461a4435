_base_ = ['deeplab_parts.py']

model = dict(
    describer=dict(layers=['relu5_2', 'relu5_4']),
    losses=dict(
        concentration=dict(type='mmpartgcd.SCOPSConcentrationLoss', loss_weight=10.0),
        equivariance=dict(type='mmpartgcd.SplineEquivarianceLoss', loss_weight=1e3),
        centres=dict(type='mmpartgcd.CenterEquivarianceLoss', loss_weight=1e2),
        semantic=dict(type='mmpartgcd.PartBasisLoss', in_channels=1024, orthonormality=0.1, loss_weight=1e4),
    ),
)
optim_wrapper = dict(paramwise_cfg=dict(custom_keys={'semantic.basis': dict(lr_mult=1e3, clip_set='basis')}))
