"""The code blocks of docs/tutorials/, run in order on tiny models and synthetic birds."""

import csv
import json
import re
import shlex
import shutil
import sys
from pathlib import Path
from string import Template

import numpy as np
import pytest

from mmpartgcd import datasets
from mmpartgcd.apis import load_config
from mmpartgcd.cli import build_parser, main
from mmpartgcd.registry import DATASETS, MODELS
from tests.discover.projects import DEFAULT_OPTIONS
from tests.support import LOADERS, ROOT, build_tiny_options

#: Commands whose arguments are only parsed: one downloads a dataset, and the other serves until it is interrupted.
PARSED_COMMANDS = ('prepare-data', 'review')


def build_tiny_overrides(config):
    """Return the overrides that make a tutorial's config train for two epochs, without a download."""
    if load_config(config).model.backbone.type == 'TIMMBackbone':
        overrides = {'model.backbone.pretrained': False, 'train_cfg.max_epochs': 2, 'log_level': 'ERROR'}
        overrides |= {'train_dataloader.dataset.indices': 2, 'val_dataloader.dataset.indices': 2}
        return overrides | {f'{loader}.num_workers': 0 for loader in LOADERS}
    overrides = build_tiny_options(config)
    if load_config(config).model.backbone.type == 'mmpartgcd.CnnBackbone':
        overrides = {key: value for key, value in overrides.items() if not key.startswith('model.backbone.')}
        overrides |= {'model.backbone.model_name': 'test_resnet', 'model.backbone.pretrained': False}
    return overrides


def build_tiny_command(arguments):
    """Return the ``arguments`` of a tutorial's command, with overrides that reduce its run time."""
    match arguments:
        case ['discover', *_]:
            overrides = DEFAULT_OPTIONS
        case ['train' | 'test' | 'reproduce', config, *_] if not config.startswith('work_dirs/'):
            overrides = build_tiny_overrides(config)
        case _:
            return arguments
    seeds = ['--seeds', '0'] if arguments[0] == 'reproduce' else []
    return [*arguments, *seeds, '--cfg-options', *(f'{key}={value}' for key, value in overrides.items())]


def iter_steps(name):
    """Write each block of a tutorial that starts with a file name, and yield its scripts and commands in order."""
    text = re.sub(r'epoch_\d+\.pth', 'epoch_2.pth', (ROOT / 'docs/tutorials' / name).read_text(encoding='utf-8'))
    variables = {}
    for language, source in re.findall(r'```(python|bash)\n(.*?)```', text, re.DOTALL):
        if language == 'bash':
            for line in source.splitlines():
                if assignment := re.fullmatch(r'(\w+)=(\S+)', line):
                    variables[assignment[1]] = assignment[2]
                else:
                    yield shlex.split(Template(line).substitute(variables).partition(' > ')[0], comments=True)
        elif file_name := re.match(r'# (\S+\.py)\n', source):
            Path(file_name[1]).write_text(source)
        else:
            yield source


@pytest.fixture
def run_tutorial(birds, monkeypatch):
    monkeypatch.setattr(datasets, 'draw_birds', lambda root: Path(shutil.copytree(birds, root)))
    monkeypatch.setattr(sys, 'path', list(sys.path))
    for registry in (DATASETS, MODELS):
        monkeypatch.setattr(registry, '_module_dict', dict(registry.module_dict))

    def run_steps(name):
        for step in iter_steps(name):
            match step:
                case str():
                    exec(step, {})
                case ['mmpartgcd', command, *_] if command in PARSED_COMMANDS:
                    build_parser().parse_args(step[1:])
                case ['mmpartgcd', *arguments]:
                    main(build_tiny_command(arguments))
                case _:
                    pytest.fail(f'{name} has a command that this test cannot run: {step}')

    return run_steps


def read_json(path):
    return json.loads(Path(path).read_text())


def read_logged_names(work_dir):
    (path,) = Path(work_dir).rglob('scalars.json')
    return {name for line in path.read_text().splitlines() for name in json.loads(line)}


def test_reproduce_apl_tutorial_runs(run_tutorial, birds, capsys):
    shutil.copytree(birds, 'data/CUB_200_2011')
    run_tutorial('reproduce-apl.md')
    assert read_json('work_dirs/apl/simgcd_cub/result.json')['cached_view_count'] == 4
    assert Path('parts.png').read_bytes().startswith(b'\x89PNG')
    with np.load('predictions.npz') as predictions:
        assert len(predictions['img_path']) == 12
    assert re.search(r'apl/simgcd_cub.*64\.5', capsys.readouterr().out)


def test_custom_dataset_tutorial_runs(run_tutorial):
    run_tutorial('custom-dataset.md')
    assert read_json('work_dirs/birds/result.json')['train_image_count'] == 40  # three quarters of 54
    assert 'gcd_test/all' in read_json('work_dirs/birds_test/metrics.json')


def test_custom_method_tutorial_runs(run_tutorial):
    run_tutorial('custom-method.md')
    assert {'loss_confidence', 'loss_distill'} <= read_logged_names('work_dirs/entropy')
    assert read_logged_names('work_dirs/pseudo_label') & {'loss_pseudo', 'loss_distill'} == {'loss_pseudo'}
    assert 'gcd/all' in read_logged_names('work_dirs/cnn')


def test_part_classifier_tutorial_runs(run_tutorial, capsys):
    run_tutorial('part-classifier.md')
    assert {'loss_concentration', 'loss_equivariance', 'accuracy/top1'} <= read_logged_names('work_dirs/species')
    assert capsys.readouterr().out.count('data/species/val/') == len(list(Path('overlays').rglob('*.*'))) == 14


def test_sort_photos_tutorial_runs(run_tutorial):
    run_tutorial('sort-photos.md')
    with open('sorted/assignments.csv', newline='', encoding='utf-8-sig') as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == len(list(Path('by_category').glob('*/*.jpg'))) == 54
    assert {path.name for path in Path('known').iterdir()} < {row['category'] for row in rows}
