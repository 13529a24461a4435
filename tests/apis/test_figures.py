from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from mmpartgcd.apis import export_model, train
from mmpartgcd.apis.figures import draw_figure
from mmpartgcd.utils.errors import InputError
from mmpartgcd.visualization import get_part_colors, overlay_parts
from tests.support import tiny


@pytest.mark.parametrize('config', ['apl/simgcd_cub.py', 'pdisconet/parts4_cub.py'])
def test_draw_figure_writes_each_figure_kind(birds, config):
    cfg = tiny(config, birds, 'work')
    train(cfg)
    for kind in ('overlays', 'part-tsne', 'image-tsne', 'part-similarity', 'part-presence'):
        draw_figure(kind, cfg, 'work/epoch_2.pth', f'out/{kind}.png')
        pixels = np.array(Image.open(f'out/{kind}.png').convert('RGB'))
        assert (np.ptp(pixels, axis=2) > 40).mean() > 0.001  # there is more than black axes on white


def test_shared_model_has_the_figure_of_its_checkpoint(birds):
    cfg = tiny('apl/simgcd_cub.py', birds, 'work')
    train(cfg)
    export_model(cfg, 'work/epoch_2.pth', 'model.safetensors')
    for checkpoint in ('work/epoch_2.pth', 'model.safetensors'):
        draw_figure('overlays', cfg, checkpoint, f'{Path(checkpoint).stem}.png')
    assert Path('model.png').read_bytes() == Path('epoch_2.png').read_bytes()


def test_part_figures_require_a_part_neck(birds):
    cfg = tiny('kmeans/kmeans_cub.py', birds, 'work')
    train(cfg)
    with pytest.raises(InputError, match='part neck'):
        draw_figure('part-tsne', cfg, 'work/epoch_1.pth', 'out.png')


def test_overlay_tints_parts_and_leaves_the_background_gray():
    maps = torch.tensor([[[1.0, 0, 0]], [[0, 0, 1.0]]])
    overlay = np.array(overlay_parts(torch.zeros(3, 1, 3, dtype=torch.uint8), maps))[0, 3:]
    assert np.abs(overlay[[0, 2]] - 0.75 * 255 * get_part_colors(2)).max() <= 1
    assert not overlay[1].any()
