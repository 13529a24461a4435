# SimGCD sized for two CPU cores: DINO ViT-S/16, four stored views, and a tenth of the epochs.
_base_ = ['../simgcd/simgcd_cub.py']

model = dict(backbone=dict(model_name='vit_small_patch16_224.dino'), losses=dict(distill=dict(warmup_epochs=3)))
default_hooks = dict(view_bank=dict(train_views=4), warm_start=dict(prototypes=True))
# Unclipped, a few large steps at the start ruin ViT-S at any rate above 0.01.
optim_wrapper = dict(optimizer=dict(lr=0.05), clip_grad=dict(max_norm=2.0))
train_cfg = dict(max_epochs=20)
train_dataloader = dict(batch_size=64, num_workers=0)
val_dataloader = dict(batch_size=32, num_workers=0)
test_dataloader = val_dataloader
