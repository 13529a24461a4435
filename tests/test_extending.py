"""Extending the package: a user's config, and the examples in CONTRIBUTING.md."""

import re
import shutil
import sys
import types
from pathlib import Path

import pytest
import torch

from mmpartgcd.apis import config, load_config, train
from mmpartgcd.registry import MODELS
from mmpartgcd.utils.errors import InputError
from tests.support import ROOT, close, read_state_dict, tiny


@pytest.mark.parametrize('name', ['apl/sptnet_cub.py', 'pdisconet/parts4_cub.py', '_base_/datasets/cub.py'])
def test_an_inherited_config_equals_the_shipped_one(name):
    Path('mine.py').write_text(f"_base_ = ['mmpartgcd::{name}']")
    assert load_config('mine.py', work_dir='work').to_dict() == load_config(name, work_dir='work').to_dict()


def test_error_names_the_missing_base_config():
    Path('mine.py').write_text("_base_ = ['mmpartgcd::apl/none.py']")
    with pytest.raises(InputError, match=r'inherits mmpartgcd::apl/none\.py'):
        load_config('mine.py')


def read_example_files():
    """Return the path and the source of each Python block in CONTRIBUTING.md."""
    return re.findall(r'```python\n# (\S+)\n(.*?)```', (ROOT / 'CONTRIBUTING.md').read_text(), re.DOTALL)


def test_the_contributing_loss_example_runs(birds, tmp_path, monkeypatch):
    (loss_path, loss), (config_path, method), (_, test) = read_example_files()[:3]
    shutil.copytree(ROOT / 'configs', 'configs')
    Path(config_path).parent.mkdir()
    Path(config_path).write_text(method)
    monkeypatch.setattr(config, 'PACKAGE_DATA_DIRECTORY', tmp_path)
    monkeypatch.setattr(MODELS, '_module_dict', dict(MODELS.module_dict))

    module = types.ModuleType(loss_path.removesuffix('.py').replace('/', '.'))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(loss, vars(module))
    exec(test, names := {})
    names['test_view_agreement'](birds)
    assert 'mmpartgcd.ViewAgreementLoss' in Path('work/agreement_cub.py').read_text()


def test_the_contributing_state_example_trains_and_resumes(birds, monkeypatch):
    for path, source in read_example_files()[3:]:
        Path(path).write_text(source)
    monkeypatch.setattr(MODELS, '_module_dict', dict(MODELS.module_dict))
    monkeypatch.setattr(sys, 'path', list(sys.path))

    def train_example(work_dir, resume=False, **options):
        train(tiny('queue_cub.py', birds, work_dir, **{'model.states.queue.size': 100}, **options), resume)
        return read_state_dict(f'{work_dir}/epoch_2.pth')

    uninterrupted = train_example('uninterrupted')
    # Five steps of 16 rows leave 20 entries empty, and the second epoch fills them.
    close(
        read_state_dict('uninterrupted/epoch_1.pth')['states.queue.queue'].norm(dim=1),
        (torch.arange(100) < 80).float(),
        1e-5,
    )
    close(uninterrupted['states.queue.queue'].norm(dim=1), torch.ones(100), 1e-5)
    close(train_example('resumed', resume='uninterrupted/epoch_1.pth'), uninterrupted, 0)
    ablated = train_example('ablated', **{'model.losses.queue': None})
    assert not torch.equal(ablated['head.mlp.0.weight'], uninterrupted['head.mlp.0.weight'])
