_base_ = ['self_training_cars.py']

model = dict(backbone=dict(model_name='vit_base_patch14_dinov2.lvd142m'))
train_dataloader = _base_.train_dataloader
train_dataloader.dataset.pipeline[1].crop_size = 154  # a multiple of the patch size
