# DINOv2 ViT-B, with four times the FLOPs of ViT-S, and no token merging.
_base_ = ['default.py']

model = dict(backbone=dict(model_name='vit_base_patch14_dinov2.lvd142m', merge_blocks=0))
