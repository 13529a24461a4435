"""Runs with real DINO weights, which are downloaded once."""

import json
import re
from pathlib import Path

import torch

from mmpartgcd.apis import load_config, train
from mmpartgcd.cli import main
from tests.support import SHARED, needs_shared


def test_demo_clusters_the_synthetic_birds(capsys):
    overrides = ['model.backbone.img_size=112', 'train_cfg.max_epochs=8', 'model.head.hidden_channels=256']
    for loader in ('train', 'val', 'test'):
        crop = f'{loader}_dataloader.dataset.pipeline.1'
        overrides += [f'{crop}.short_side=128', f'{crop}.crop_size=112']
    main(['demo', '--out', 'demo', '--cfg-options', *overrides, 'default_hooks.view_bank.train_views=2'])
    printed = float(re.search(r'all ([\d.]+)%', capsys.readouterr().out)[1])
    assert printed == round(json.loads(Path('demo/train/metrics.json').read_text())['gcd/all'], 1)
    assert printed > 60  # chance is about 25 after matching
    assert Path('demo/parts.png').stat().st_size > 10_000


@needs_shared
def test_paper_config_trains_on_real_images():
    options = {
        'model.backbone.model_name': 'vit_small_patch16_224.dino',
        'train_cfg.max_epochs': 1,
        'train_dataloader.batch_size': 4,
        'train_dataloader.sampler.num_draws': 8,
        'default_hooks.warm_start.num_images': 4,
        'val_dataloader.dataset.indices': list(range(0, 1500, 100)),
    }
    metrics = train(load_config('apl/simgcd_cub.py', SHARED / 'images/cub50', 'work', options=options))
    checkpoint = torch.load('work/epoch_1.pth')
    momentum_buffers = [state['momentum_buffer'] for state in checkpoint['optimizer']['state'].values()]
    assert checkpoint['meta']['iter'] == 2
    assert momentum_buffers and all(buffer.any() for buffer in momentum_buffers)
    assert json.loads(Path('work/metrics.json').read_text()) == metrics
