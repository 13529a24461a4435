_base_ = ['../kmeans/kmeans_cub.py']

model = dict(backbone=dict(model_name='vit_small_patch16_224.dino'))
train_dataloader = dict(batch_size=64, num_workers=0)
val_dataloader = dict(batch_size=32, num_workers=0)
test_dataloader = val_dataloader
