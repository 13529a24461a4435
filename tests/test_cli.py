"""Help text and error messages of the command line."""

import argparse
from pathlib import Path

import pytest

from mmpartgcd.cli import build_parser, main
from tests.support import build_tiny_arguments

CONFIG = 'simgcd/simgcd_cub.py'
(SUBPARSERS,) = (action for action in build_parser()._actions if isinstance(action, argparse._SubParsersAction))


@pytest.mark.parametrize('command', SUBPARSERS.choices)
def test_help_succeeds_and_describes_every_argument(command, capsys):
    with pytest.raises(SystemExit) as exit_info:
        main([command, '--help'])
    assert exit_info.value.code == 0
    assert capsys.readouterr().out.startswith(f'usage: mmpartgcd {command}')
    assert [action.dest for action in SUBPARSERS.choices[command]._actions if not action.help] == []


@pytest.mark.parametrize(
    ('config', 'arguments', 'message'),
    [
        ('dff/dff_cub.py', ['--auto-scale-lr'], 'no learning rate to scale'),
        (CONFIG, ['--resume', '--overwrite'], 'mutually exclusive'),
        (CONFIG, ['--work-dir', 'file/work'], 'Not a directory'),
        (CONFIG, ['--cfg-options', 'optim_wrapper.optimizer.momentun=0.5'], 'momentun'),
        (CONFIG, ['--cfg-options', 'optim_wrapper.accumulative_count=2'], 'accumulative_count'),
        (CONFIG, ['--cfg-options', 'train_cfg.max_epoch=2'], 'max_epoch'),
        (CONFIG, ['--cfg-options', 'default_hooks.logger.type=LogerHook'], 'LogerHook'),
    ],
)
def test_invalid_arguments_print_one_message(birds, config, arguments, message):
    Path('file').touch()
    with pytest.raises(SystemExit, match=f'^error: .*{message}'):
        main(['train', config, '--data-root', str(birds), *build_tiny_arguments(config), *arguments])


def test_keyboard_interrupt_prints_no_traceback(monkeypatch, capsys):
    def raise_interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    monkeypatch.setattr('mmpartgcd.apis.train', raise_interrupt)
    with pytest.raises(SystemExit) as exit_info:
        main(['train', CONFIG])
    assert exit_info.value.code == 130
    assert '--resume' in capsys.readouterr().err


def test_held_out_option_names_the_setting_for_a_folder_dataset(capsys):
    with pytest.raises(SystemExit) as error:
        main(['test', 'simgcd/simgcd_folder.py', 'model.pth', '--held-out'])
    assert 'held_out.data_root=DIR' in f'{error.value}{capsys.readouterr().err}'
