"""Run as a script: train each neck on each built-in mmpretrain backbone, without importing mmpartgcd."""

import itertools
import json
import sys

import torch
from mmengine.config import Config
from mmengine.runner import Runner
from mmpretrain import get_model

BACKBONES = [
    dict(type='ResNet', depth=18, base_channels=8, stem_channels=8, out_indices=(1,)),
    dict(
        type='ConvNeXt', arch=dict(depths=[1] * 4, channels=[8, 16, 8, 8]), out_indices=1, gap_before_final_norm=False
    ),
    dict(
        type='SwinTransformer',
        arch=dict(embed_dims=8, depths=[1] * 4, num_heads=[1] * 4),
        out_indices=(1,),
        pad_small_map=True,
    ),
    dict(
        type='VisionTransformer',
        arch=dict(embed_dims=16, num_layers=1, num_heads=2, feedforward_channels=16),
        img_size=64,
        patch_size=8,
        out_type='featmap',
    ),
    dict(type='TIMMBackbone', model_name='resnet10t', channels=(8, 16, 8, 8), features_only=True, out_indices=(2,)),
]
PIPELINE = [dict(type='LoadImageFromFile'), dict(type='Resize', scale=64), dict(type='PackInputs')]


def train_stock_model(backbone, neck, kind):
    cfg = Config(
        dict(
            model=dict(
                type=kind,
                backbone=backbone,
                neck=dict(type=f'mmpartgcd.{neck}', in_channels=16, num_parts=3),
                head=dict(type='LinearClsHead', in_channels=16, num_classes=6),
            )
        )
    )
    model = get_model(cfg)
    start = [weight.clone() for weight in model.neck.parameters()]
    runner = Runner(
        model,
        'work',
        train_dataloader=dict(
            batch_size=9,
            sampler=dict(type='DefaultSampler'),
            collate_fn=dict(type='default_collate'),
            dataset=dict(
                type='CustomDataset', data_root=sys.argv[1], pipeline=PIPELINE, indices=18, serialize_data=False
            ),
        ),
        train_cfg=dict(by_epoch=True, max_epochs=1),
        optim_wrapper=dict(optimizer=dict(type='Adam', lr=1e-3)),
        default_scope='mmpretrain',
        default_hooks=dict(checkpoint=None),
        log_level='ERROR',
        experiment_name=f'{backbone["type"]}_{neck}_{kind}',
    )
    runner.train()
    return dict(
        moved=not all(map(torch.equal, start, model.neck.cpu().parameters(), strict=True)),
        finite=all(bool(weight.isfinite().all()) for weight in model.parameters()),
        losses=sorted(key.removeprefix('train/loss_') for key in runner.message_hub.log_scalars if 'loss_' in key),
    )


if __name__ == '__main__':
    cases = itertools.product(['PartQueryNeck', 'PartPrototypeNeck'], ['ImageClassifier', 'mmpartgcd.PartClassifier'])
    print(json.dumps([[train_stock_model(backbone, neck, kind) for backbone in BACKBONES] for neck, kind in cases]))
