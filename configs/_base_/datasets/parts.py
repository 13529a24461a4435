# Shared settings of the part benchmarks. Each dataset's config adds its source and builds pipelines from `steps`.
steps = dict(
    load=dict(type='mmpartgcd.LoadImage', upright=False),
    flip=dict(type='torchvision/RandomHorizontalFlip'),
    augment=[
        dict(type='torchvision/ColorJitter', brightness=0.1),
        dict(type='torchvision/RandomAffine', degrees=90, translate=(0.2, 0.2), scale=(0.8, 1.2)),
    ],
)
train_dataloader = dict(
    batch_size=20,  # over all processes; see split_global_batch
    num_workers=8,
    persistent_workers=True,
    collate_fn=dict(type='default_collate'),
    sampler=dict(type='mmpartgcd.ShuffleSampler'),
    dataset=dict(type='mmpartgcd.PartDataset', split='train'),
)
val_dataloader = dict(
    batch_size=32,
    num_workers=8,
    collate_fn=dict(type='default_collate'),
    sampler=dict(type='DefaultSampler', shuffle=False),
    batch_sampler=dict(type='mmpartgcd.GroupByShapeBatchSampler'),
    dataset=dict(type='mmpartgcd.PartDataset', split='test', test_mode=True),
)
test_dataloader = val_dataloader

# PDiscoFormer's protocol, at 224 pixels: no color jitter, and all metrics use the center crop. A config sets
# `train_dataloader, val_dataloader = _base_.center_crops.values()`.
_load_and_resize = [steps['load'], dict(type='mmpartgcd.ResizeShortSide', size=224)]
_random_crop = [
    steps['flip'],
    steps['augment'][1],
    dict(type='torchvision/RandomCrop', size=224),
    dict(type='PackInputs'),
]
_center_crop = [
    dict(type='mmpartgcd.CenterCropWithAnnotations', size=224),
    dict(type='PackInputs', algorithm_keys=['keypoints', 'bbox', 'part_mask']),
]
center_crops = dict(
    train=dict(drop_last=True, dataset=dict(pipeline=[*_load_and_resize, *_random_crop])),
    val=dict(dataset=dict(pipeline=[*_load_and_resize, *_center_crop], more_passes=dict(crop=None))),
)
