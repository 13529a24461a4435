# Scales a discovery method down to two CPU cores: DINO ViT-S/16, four cached views, 20 epochs and a batch of 64.
# A config lists this beside the method's config, and calls `_base_.merge(_base_.pop('cpu'))`.
_evaluation = dict(batch_size=32, num_workers=0)
cpu = dict(
    model=dict(backbone=dict(model_name='vit_small_patch16_224.dino', tail_blocks=1)),
    default_hooks=dict(
        view_bank=dict(train_views=4),
        # A short run retains most errors of its initialization, so use the clustering of `discover`.
        warm_start=dict(prototypes=True, num_images=1000, assigner=dict(type='mmpartgcd.WhitenedAssigner')),
    ),
    # Without clipping, large gradients in the first steps degrade ViT-S at any learning rate above 0.01.
    optim_wrapper=dict(optimizer=dict(lr=0.01), clip_grad=dict(max_norm=2.0)),
    auto_scale_lr=dict(base_batch_size=64),
    train_cfg=dict(max_epochs=20, val_interval=20),
    train_dataloader=dict(batch_size=64, num_workers=0),
    val_dataloader=_evaluation,
    test_dataloader=_evaluation,
)
