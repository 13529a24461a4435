import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from mmpartgcd.apis import reproduce as module
from mmpartgcd.apis.reproduce import reproduce
from mmpartgcd.apis.run_identity import compute_experiment_digest, summarize_data
from mmpartgcd.apis.tables import read_named_tables, read_published_metrics
from mmpartgcd.apis.training import _build_first_stage_config
from mmpartgcd.cli import main
from mmpartgcd.utils.errors import InputError
from tests.support import ROOT, build_tiny_options, tiny

CONFIG = 'configs/simgcd/simgcd_cub.py'


def test_tables_and_model_index_reference_existing_configs():
    published = read_published_metrics()
    assert all(path.is_file() for path in published)
    for name, rows in read_named_tables().items():
        assert all((ROOT / row).is_file() for row in rows)
        assert all(((ROOT / row).resolve() in published) != name.startswith('cpu') for row in rows)


@pytest.fixture
def trained_directories(monkeypatch):
    """The work directory of each call that ``reproduce`` makes to ``train``."""
    directories, train = [], module.train
    monkeypatch.setattr(module, 'train', lambda cfg, **kwargs: directories.append(cfg.work_dir) or train(cfg, **kwargs))
    return directories


def test_finished_runs_are_skipped_and_interrupted_runs_resumed(birds, trained_directories):
    arguments = ([CONFIG], [0, 1], ['cars=elsewhere', f'cub={birds}'], 'runs', build_tiny_options(CONFIG))
    table = reproduce(*arguments)
    scores = [json.loads(path.read_text())['gcd/all'] for path in Path('runs').rglob('metrics.json')]
    deviation = abs(scores[0] - scores[1]) / 2**0.5
    assert f'| simgcd/simgcd_cub | 2 | {sum(scores) / 2:.1f} ± {deviation:.1f} |' in table
    assert table.endswith('| 60.3 / 65.6 / 57.7 |')

    (interrupted,) = Path('runs').rglob('seed1')
    for name in ('result.json', 'epoch_2.pth', 'last_checkpoint'):
        (interrupted / name).unlink()
    modification_time = (interrupted / 'epoch_1.pth').stat().st_mtime_ns
    assert reproduce(*arguments) == table
    assert trained_directories[2:] == [str(interrupted)]
    assert (interrupted / 'epoch_1.pth').stat().st_mtime_ns == modification_time


def test_results_of_another_config_data_or_code_are_not_reused(birds, trained_directories, monkeypatch):
    def count_runs(data_root, **overrides):
        options = build_tiny_options(CONFIG, **{'train_cfg.max_epochs': 1}, **overrides)
        reproduce([CONFIG], [0], [str(data_root)], 'runs', options)
        return len(trained_directories)

    data_copy = shutil.copytree(birds, 'copy')
    assert count_runs(birds) == count_runs(data_copy) == 1
    Image.new('RGB', (36, 36)).save(max(Path(data_copy).rglob('0003.jpg')))
    assert count_runs(data_copy) == 2
    assert count_runs(birds, **{'optim_wrapper.optimizer.lr': 0.01}) == 3
    monkeypatch.setattr('mmpartgcd.utils.provenance.compute_package_digest', lambda: 'modified')
    assert count_runs(birds) == 4
    assert len(list(Path('runs').rglob('result.json'))) == 4


def test_digests_cover_reference_images_and_nested_weight_files(birds):
    cfg = tiny('promptcal/promptcal_cub.py', birds, 'work')
    reference = cfg.first_stage.model.states.reference
    cfg.model.head.init_cfg = dict(type='Pretrained', checkpoint='head.pth')
    Path('head.pth').write_text('first')
    digest = compute_experiment_digest(cfg)

    reference.data_root = str(shutil.copytree(reference.data_root, 'reference'))
    assert compute_experiment_digest(cfg) == digest
    Path('head.pth').write_text('second')
    assert compute_experiment_digest(cfg) != digest

    first_stage = _build_first_stage_config(cfg)
    digest, data_digest = compute_experiment_digest(cfg), summarize_data(first_stage).digest
    max(Path('reference').rglob('*.jpg')).unlink()
    assert compute_experiment_digest(cfg) != digest
    assert summarize_data(first_stage).digest != data_digest


def test_a_failed_run_does_not_stop_the_others(birds):
    targets = ['configs/simgcd/simgcd_cars.py', CONFIG]
    with pytest.raises(InputError, match=r'(?s)1 run\(s\) failed.*Stanford Cars is not in.*simgcd_cub \| 1 \|'):
        reproduce(targets, [0], [str(birds)], 'runs', build_tiny_options(CONFIG))


def test_unknown_table_is_rejected():
    with pytest.raises(InputError, match='apl-table1'):
        reproduce(['table9'])


def test_remote_weights_with_the_same_file_name_have_different_digests(birds):
    cfgs = [tiny(CONFIG, birds, 'work', load_from=f'https://example.org/{run}/last.pth') for run in 'ab']
    assert len(set(map(compute_experiment_digest, cfgs))) == 2


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (['reproduce', CONFIG, '--data-root', 'CUB=data'], "dataset 'CUB'"),
        (['reproduce', CONFIG, '--seeds', '-1'], 'seed must be'),
        (['reproduce-remaining', '--cfg-options', 'default_hooks.view_bank.train_views=8'], '--num-cached-views'),
    ],
)
def test_option_that_cannot_apply_is_rejected(arguments, message):
    with pytest.raises(SystemExit, match=message):
        main(arguments)
