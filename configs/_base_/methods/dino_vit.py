_base_ = ['fitted_parts.py']

model = dict(
    backbone=dict(type='mmpartgcd.ViTKeys', model_name='vit_small_patch8_224.dino', pretrained=True, stride=4),
    neck=dict(type='mmpartgcd.CosegmentationNeck', in_channels=384, num_parts=4),
    refiner=dict(type='mmpartgcd.DenseCRF'),
)
# A dataset's config sets `train_dataloader = _base_.fitting`. Whole images differ in shape, so the batch size is 1.
fitting = dict(
    batch_size=1,
    dataset=dict(
        pipeline=[
            dict(type='mmpartgcd.LoadImage', upright=False),
            dict(type='mmpartgcd.ResizeShortSide', size=256),
            dict(type='PackInputs'),
        ]
    ),
)
