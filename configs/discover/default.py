# The frozen encoder of `mmpartgcd discover`.
model = dict(
    precision='auto',
    # DINOv2 is better on species and provides the parts. SigLIP is much better on manufactured objects.
    backbone=dict(
        type='mmpartgcd.DualEncoderViT',
        model_name='vit_small_patch14_dinov2.lvd142m',
        pretrained=True,
        merge_blocks=7,
        describer=dict(type='mmpartgcd.SigLIP'),
    ),
    neck=dict(type='mmpartgcd.ClassTokenWithPartsNeck', num_parts=4),
)
