_base_ = ['fitted_parts.py']

model = dict(
    backbone=dict(type='mmpartgcd.VGGFeatures', model_name='vgg19.tv_in1k', layers=['relu5_4'], pretrained=True),
    neck=dict(type='mmpartgcd.FactorisedNeck', in_channels=512, num_parts=4),
)
# A dataset's config sets `train_dataloader = _base_.fitting`.
fitting = dict(
    dataset=dict(
        pipeline=[
            dict(type='mmpartgcd.LoadImage', upright=False),
            dict(type='mmpartgcd.ResizeSquare', size=224),
            dict(type='PackInputs'),
        ]
    )
)
