_base_ = ['../_base_/methods/dino_vit.py', '../_base_/datasets/celeba_parts.py']

train_dataloader = _base_.fitting
