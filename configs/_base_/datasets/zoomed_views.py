# Training views of 15 to 70% of the image at 160 pixels: about the evaluation view's scale, with half its tokens.
# A config lists this beside a dataset's config and sets `train_dataloader = _base_.zoomed_views`.
zoomed_views = dict(
    batch_size=64,
    sampler=dict(type='mmpartgcd.ShuffleSampler'),  # drawing more labelled images would favor the known classes
    dataset=dict(
        pipeline=[
            dict(type='mmpartgcd.LoadImage', upright=False),
            dict(type='mmpartgcd.CropViews', short_side=256, crop_size=160, random_views=2, area_range=(0.15, 0.7)),
            dict(type='PackInputs'),
        ]
    ),
)
