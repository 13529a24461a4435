import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from mmpartgcd.apis import PartInferencer, evaluate, load_config, train
from mmpartgcd.apis.runner_builder import build_runner
from mmpartgcd.utils.errors import InputError
from tests.support import ROOT, close, tiny


@pytest.mark.parametrize('config', ['pdisconet/parts4_cub.py', 'apl/simgcd_cub.py', 'apl/cms_cub.py'])
def test_file_array_and_directory_predictions_match_the_runner(birds, config):
    cfg = tiny(config, birds, 'work')
    train(cfg)
    runner = build_runner(cfg, 'work/epoch_2.pth')
    runner.load_or_resume()
    with torch.no_grad():
        expected = runner.model.eval().test_step(next(iter(runner.test_dataloader)))[0]

    inferencer, path = PartInferencer(cfg, 'work/epoch_2.pth'), Path(expected.img_path)
    directory_results = inferencer(path.parent, batch_size=4, show_dir='shown')
    results = [result for result in directory_results if result['img_path'] == str(path)]
    results += inferencer([str(path), np.array(Image.open(path))[:, :, ::-1]])
    assert (len(results), len(directory_results), len(list(Path('shown').iterdir()))) == (3, 9, 9)
    for result in results:
        assert result['pred_label'] == int(expected.pred_label)
        close(result['part_maps'], expected.part_maps.numpy(), 1e-4)
        assert result['part_shares'].sum() == pytest.approx(1)
    if 'apl' in config:
        assert result['part_scores'].sum() == pytest.approx(result['pred_score'], abs=1e-3)
    else:
        parts = runner.model.extract_outputs(
            runner.model.data_preprocessor(next(iter(runner.test_dataloader)))['inputs']
        )['parts']
        close(
            torch.tensor(result['part_scores']), parts[0] @ runner.model.head.fc.weight[result['pred_label']] / 4, 1e-4
        )


def test_positions_are_in_original_pixels_and_invalid_input_is_rejected(birds):
    cfg = tiny('apl/simgcd_cub.py', birds, 'work')
    train(cfg)
    inferencer = PartInferencer(cfg, 'work/epoch_2.pth')
    (result,) = inferencer(np.random.default_rng(0).integers(256, size=(360, 720, 3), dtype=np.uint8))
    assert result['region'].tolist() == pytest.approx([200, 20, 320, 320])
    column_sums = result['part_maps'].sum(axis=1, dtype=float)
    close(result['part_positions'][:, 0], column_sums @ np.arange(220, 520, 40) / column_sums.sum(axis=1), 1e-4)
    Path('empty').mkdir()
    for source, message in (('absent.jpg', 'no file'), ('empty', 'no images'), (np.zeros((4, 4)), 'uint8 BGR')):
        with pytest.raises(InputError, match=message):
            inferencer(source)
    with pytest.raises(InputError, match='does not match'):
        PartInferencer(tiny('apl/cms_cub.py', birds, 'work'), 'work/epoch_2.pth')


def test_the_docs_examples_run(birds, capsys):
    config, example = re.findall(r'```python\n(.*?)```', (ROOT / 'docs/necks.md').read_text(), re.DOTALL)
    Path('my_config.py').write_text(config)
    cfg = load_config('my_config.py', work_dir='work_dirs/my_config')
    dataset = dict(type='CustomDataset', data_root=str(birds / 'images'), indices=4)
    cfg.train_dataloader.update(batch_size=4, num_workers=0)
    cfg.train_dataloader.dataset = dict(dataset, pipeline=cfg.train_dataloader.dataset.pipeline)
    cfg.update(val_cfg=None, val_dataloader=None, val_evaluator=None, log_level='ERROR')
    cfg.train_cfg.max_epochs = 1
    train(cfg)
    torch.save({'other': torch.zeros(1)}, 'other.pth')
    cfg.test_dataloader = cfg.train_dataloader
    with pytest.raises(InputError, match='does not match'):
        evaluate(cfg, 'other.pth')
    shutil.copytree(next((birds / 'images').iterdir()), 'photos')
    exec(example)
    assert capsys.readouterr().out.count('photos/') == len(list(Path('overlays').iterdir())) == 9
