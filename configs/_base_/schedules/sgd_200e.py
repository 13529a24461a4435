optim_wrapper = dict(
    type='mmpartgcd.FiniteCheckOptimWrapper',
    constructor='mmpartgcd.TrainableParamsOptimWrapperConstructor',
    optimizer=dict(type='SGD', lr=0.1, momentum=0.9, weight_decay=5e-5, fused=True),
    paramwise_cfg=dict(flat_decay_mult=0.0),  # no weight decay on biases and normalization layers
)
param_scheduler = dict(type='CosineAnnealingLR', by_epoch=True, eta_min_ratio=1e-3)
auto_scale_lr = dict(enable=False, base_batch_size=128)

train_cfg = dict(by_epoch=True, max_epochs=200, val_interval=10)
val_cfg = dict()
test_cfg = dict()
