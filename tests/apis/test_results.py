"""``result.json``, the tracked results, and the generated tables."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from mmpartgcd.apis import load_config, results, train
from mmpartgcd.apis.result_file import describe_config, read_result, write_result
from mmpartgcd.apis.results import PlannedRun, collect_results, read_planned_runs, render_documents
from mmpartgcd.cli import main
from mmpartgcd.utils.errors import InputError
from tests.support import ROOT, build_tiny_options, tiny

CONFIG = 'configs/simgcd/simgcd_cub.py'
OPTIONS = {'train_cfg.val_interval': 1, 'default_hooks.view_bank.train_views': 2, 'randomness.seed': 3}


def test_result_file_describes_the_run_and_its_command_reproduces_it(birds, tmp_path):
    metrics = train(tiny(CONFIG, birds, tmp_path / 'work', **OPTIONS))
    text = Path('work/result.json').read_text()
    result = json.loads(text)
    assert (result['config'], result['seed'], result['cached_view_count']) == ('simgcd/simgcd_cub', 3, 2)
    assert (result['train_image_count'], result['metrics']) == (42, metrics)
    assert [(point['epoch'], point['iteration']) for point in result['learning_curve']] == [(1, 5), (2, 10)]
    assert result['wall_time_seconds'] > 0
    assert not any(str(path) in text for path in (tmp_path, birds, ROOT))

    main(['train', *shlex.split(result['command'])[2:], '--data-root', str(birds), '--work-dir', 'again'])
    train(tiny(CONFIG, birds, 'resumed', **OPTIONS), resume='work/epoch_1.pth')
    moved = Path('work').rename('moved')
    for name in ('result.json', 'epoch_2.pth'):
        (moved / name).unlink()
    main(['train', 'moved/simgcd_cub.py', '--resume'])
    assert not Path('work').exists()
    main(['train', 'moved/simgcd_cub.py', '--resume', 'moved/epoch_1.pth', '--cfg-options', 'work_dir=branch'])
    assert Path('branch/epoch_2.pth').exists()
    for other in map(read_result, ('again/result.json', 'resumed/result.json', 'moved/result.json')):
        for key in ('learning_curve', 'data_digest', 'code_digest', 'command'):
            assert other[key] == result[key]


def write_fake_result(directory, accuracy, **changes):
    result = dict(format=1, config='simgcd/simgcd_cub', config_file=CONFIG, overrides={}, seed=0, learning_curve=[])
    result |= dict(cached_view_count=8, train_image_count=5994, metrics={'gcd/all': accuracy})
    Path('runs', directory).mkdir(parents=True)
    write_result(Path('runs', directory, 'result.json'), result | changes)


def copy_documents():
    documents = ('README.md', 'docs/results.md', 'configs/simgcd/README.md')
    for name in documents:
        Path('checkout', name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, Path('checkout', name))
    return documents


def test_stored_result_is_replaced_by_the_newest_run_only_with_overwrite():
    copy_documents()

    def collect_accuracy(*options):
        main(['collect-results', 'runs', '--root', 'checkout', *options])
        return read_result('checkout/results/simgcd/simgcd_cub/seed0-8views.json')['metrics']['gcd/all']

    for accuracy, expected in [(1, None), (2, 2), (3, 2)]:
        write_fake_result(str(accuracy), accuracy)
        os.utime(f'runs/{accuracy}/result.json', (accuracy, accuracy))
        assert expected is None or collect_accuracy() == expected
    assert collect_accuracy('--overwrite') == 3


@pytest.mark.parametrize(
    ('key', 'value', 'expected'),
    [
        ('val_dataloader.dataset.held_out.data_root', '/data/other/', 'other'),
        ('load_from', 'https://example.org/run/last.pth?token=1', 'last.pth'),
        ('load_from', '~/runs/last', 'last'),
        ('model.backbone.pretrained', 'owner/model', 'owner/model'),
    ],
)
def test_overrides_name_their_input_without_private_directories(key, value, expected):
    assert describe_config(load_config(CONFIG, options={key: value}))['overrides'] == {key: expected}


def test_tables_include_only_full_size_results():
    documents = copy_documents()
    write_fake_result('seed0', 10.0)
    write_fake_result('seed1', 12.0, seed=1, overrides={'default_hooks.view_bank.train_views': 8})
    write_fake_result('fewer views', 9.0, seed=2, cached_view_count=4)
    write_fake_result('fewer views, same seed', 7.0, cached_view_count=4)
    write_fake_result('live', 13.0, cached_view_count=0)
    write_fake_result('subset', 99.0, seed=2, train_image_count=1500)
    write_fake_result('short', 99.0, seed=3, overrides={'train_cfg.max_epochs': 2})
    write_fake_result('untrained', 99.0, seed=4, overrides={'model.backbone.pretrained': False})
    write_fake_result('cpu', 99.0, config='cpu/simgcd_cub', config_file='configs/cpu/simgcd_cub.py')

    messages = collect_results(['runs'], 'checkout')
    assert sum(message.startswith('Skipped') for message in messages) == 4
    stored = {path.name for path in Path('checkout/results').rglob('*.json')}
    assert stored == {f'seed{name}.json' for name in ('0-8views', '1-8views', '0-4views', '2-4views', '0-live')}
    for name in documents:
        text = Path('checkout', name).read_text()
        assert '| 60.3 / 65.6 / 57.7 | 11.0 ± 1.4 / - / - | 2 | 8 cached views |' in text
        assert '| 60.3 / 65.6 / 57.7 | 8.0 ± 1.4 / - / - | 2 | 4 cached views |' in text
        assert '| 60.3 / 65.6 / 57.7 | 13.0 / - / - | 1 | live |' in text
        assert '| `simgcd/simgcd_cars` | All / Old / New | 53.8 / 71.9 / 45.0 |  |  |  |' in text
    assert '| 8 cached views | APL paper, Table 1 |' in text
    assert set(re.findall(r'^\| `(\w+)/', text, re.MULTILINE)) == {'simgcd'}
    remaining = list(results.iter_remaining_runs(8, 'checkout'))
    assert set(read_planned_runs()) - set(remaining) == {
        PlannedRun(CONFIG, 0, False),
        PlannedRun(CONFIG, 1, False),
        PlannedRun(CONFIG, 0, True),
    }


def test_tracked_results_are_full_size_and_the_tables_are_current():
    for path in (ROOT / 'results').rglob('seed*.json'):
        results.validate_full_size(read_result(path))
    for document, expected in render_documents(ROOT).items():
        assert document.read_text(encoding='utf-8') == expected, 'Run `mmpartgcd collect-results`.'
    assert all((path.parent / 'README.md').is_file() for path in ROOT.glob('configs/*/metafile.yml'))
    assert all((ROOT / run.config).is_file() for run in read_planned_runs())


def test_remaining_runs_continue_after_a_failure_and_are_not_repeated(birds, monkeypatch):
    plan = [PlannedRun('configs/simgcd/simgcd_cars.py', 0, False), PlannedRun(CONFIG, 0, False)]
    monkeypatch.setattr(results, 'read_planned_runs', lambda: plan)
    arguments = ([f'cub={birds}'], 'runs', 2, build_tiny_options(CONFIG), 'checkout')
    with pytest.raises(InputError, match=r'(?s)2 run\(s\) failed.*changes the recipe'):
        results.reproduce_remaining(*arguments)
    assert not Path('runs').exists()

    monkeypatch.setattr(results, '_validate_overrides', lambda overrides: None)
    monkeypatch.setitem(results.BENCHMARKS['cub'].expected, 'train images', 42)
    with pytest.raises(InputError, match=r'1 run\(s\) failed.\nsimgcd/simgcd_cars'):
        results.reproduce_remaining(*arguments)
    assert read_result('checkout/results/simgcd/simgcd_cub/seed0-2views.json')['cached_view_count'] == 2
    assert list(results.iter_remaining_runs(2, 'checkout')) == plan[:1]
