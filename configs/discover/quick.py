# DINOv2 alone.
_base_ = ['default.py']

model = dict(
    backbone=dict(_delete_=True, type='mmpartgcd.SplitViT', model_name=_base_.model.backbone.model_name),
)
