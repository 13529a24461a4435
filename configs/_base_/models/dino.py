model = dict(
    type='mmpartgcd.CategoryDiscoverer',
    num_classes=None,  # set from the dataset
    precision='auto',
    backbone=dict(type='mmpartgcd.SplitViT', model_name='vit_base_patch16_224.dino', pretrained=True),
    neck=dict(type='mmpartgcd.ClassTokenNeck'),
)
