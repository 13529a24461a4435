# Shared dataloaders and augmentation of the discovery benchmarks. Each dataset's config adds its source.
train_dataloader = dict(
    batch_size=128,  # over all processes; see split_global_batch
    drop_last=True,
    num_workers=8,
    persistent_workers=True,
    collate_fn=dict(type='default_collate'),
    sampler=dict(type='mmpartgcd.BalancedSampler'),
    dataset=dict(
        type='mmpartgcd.DiscoveryDataset',
        pipeline=[
            dict(type='mmpartgcd.LoadImage', upright=False),
            dict(type='mmpartgcd.CropViews', short_side=256, crop_size=224, random_views=2),
            dict(type='PackInputs'),
        ],
    ),
)

# The task is transductive: the training images are evaluated, and the metric scores the unlabelled ones.
val_dataloader = dict(
    batch_size=128,
    num_workers=8,
    collate_fn=dict(type='default_collate'),
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(
        type='mmpartgcd.DiscoveryDataset',
        test_mode=True,
        pipeline=[
            dict(type='mmpartgcd.LoadImage', upright=False),
            dict(type='mmpartgcd.CropViews', short_side=256, crop_size=224),
            dict(type='PackInputs', algorithm_keys=['keypoints']),
        ],
    ),
)
test_dataloader = val_dataloader
val_evaluator = [dict(type='mmpartgcd.DiscoveryAccuracy')]
test_evaluator = val_evaluator
