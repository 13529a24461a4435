"""Commands that train or evaluate one config: ``demo``, ``train`` and ``test``."""

import argparse
from pathlib import Path

from ..utils.errors import InputError
from .arguments import (
    CONFIG_HELP,
    Subparsers,
    add_command,
    add_override_arguments,
    add_runner_arguments,
    load_config_from_arguments,
    parse_overrides,
    parse_positive_int,
)


def register_commands(subparsers: Subparsers) -> None:
    parser = add_command(
        subparsers, 'demo', _run_demo, 'Train APL on synthetic birds, print its accuracy and save part overlays.'
    )
    parser.add_argument(
        '--out', metavar='DIR', default='work_dirs/demo', help='directory for data and results (default: %(default)s)'
    )
    add_override_arguments(parser, uses_cache=False)

    parser = add_command(
        subparsers, 'train', _run_train, 'Train a config, and write its final metrics to the work directory.'
    )
    parser.add_argument('config', help=CONFIG_HELP)
    add_runner_arguments(parser)
    parser.add_argument(
        '--resume',
        nargs='?',
        const=True,
        default=False,
        metavar='CHECKPOINT',
        help='resume from CHECKPOINT, or from the latest checkpoint in the work directory',
    )
    parser.add_argument('--overwrite', action='store_true', help='replace a run that is already in the work directory')
    parser.add_argument(
        '--num-cached-views',
        '--bank-views',
        type=int,
        metavar='V',
        help='train from V cached augmented views per image (0: live augmentation)',
    )
    parser.add_argument('--tensorboard', action='store_true', help='also log losses and metrics for TensorBoard')
    parser.add_argument('--no-validate', action='store_true', help='disable evaluation')
    parser.add_argument(
        '--auto-scale-lr', action='store_true', help='scale the learning rate with the global batch size'
    )
    parser.add_argument('--no-persistent-workers', action='store_true', help='restart dataloader workers every epoch')

    parser = add_command(subparsers, 'test', _run_test, 'Evaluate a checkpoint.')
    parser.add_argument('config', help=CONFIG_HELP)
    parser.add_argument('checkpoint', help='checkpoint file, or a shared model (.safetensors or hf://OWNER/NAME)')
    add_runner_arguments(parser)
    parser.add_argument(
        '--held-out',
        action='store_true',
        help='score the test split instead of the unlabelled training images',
    )
    parser.add_argument(
        '--out', metavar='FILE', help="save each image's path, prediction, score and embedding (.npz or .json)"
    )
    parser.add_argument('--show-dir', metavar='DIR', help='save part overlays in this directory')
    parser.add_argument(
        '--interval', type=parse_positive_int, default=1, metavar='N', help='save an overlay of every N-th image'
    )


def _run_demo(args: argparse.Namespace) -> None:
    from ..apis.demo import run_demo

    print(run_demo(args.out, parse_overrides(args)))


def _run_train(args: argparse.Namespace) -> None:
    from ..apis import train
    from ..apis.tensorboard import enable_tensorboard
    from ..apis.work_directory import contains_run, is_saved_config

    cfg = load_config_from_arguments(args)
    has_explicit_work_dir = args.work_dir or 'work_dir' in parse_overrides(args)
    if args.resume and not has_explicit_work_dir and is_saved_config(cfg) and not contains_run(cfg.work_dir):
        cfg.work_dir = str(Path(cfg.filename).parent)  # the run was moved, or its work_dir is relative
    if args.num_cached_views is not None:
        if not cfg.get('default_hooks', {}).get('view_bank'):
            raise InputError(
                f'--num-cached-views requires default_hooks.view_bank, which {args.config} does not define. Got '
                f'--num-cached-views={args.num_cached_views}.'
            )
        cfg.default_hooks.view_bank.train_views = args.num_cached_views
    if args.tensorboard:
        enable_tensorboard(cfg)
    if args.no_validate:
        cfg.merge_from_dict({'train_cfg.val_begin': 10**9})
    if args.auto_scale_lr:
        cfg.merge_from_dict({'auto_scale_lr.enable': True})
    if args.no_persistent_workers:
        cfg.train_dataloader.persistent_workers = False
    train(cfg, resume=True if args.resume == 'auto' else args.resume, overwrite=args.overwrite)


def _run_test(args: argparse.Namespace) -> None:
    from ..apis import evaluate
    from ..apis.dataloader_config import select_held_out_split
    from ..apis.work_directory import get_test_directory_name

    cfg = load_config_from_arguments(args)
    if args.held_out:
        select_held_out_split(cfg)
    if not args.work_dir:
        cfg.work_dir += f'/{get_test_directory_name(cfg)}'  # preserves the training run's files
    if args.show_dir:
        cfg.default_hooks.overlays = dict(
            type='mmpartgcd.PartOverlayHook', out_dir=args.show_dir, interval=args.interval
        )
    if args.out:
        cfg.default_hooks.predictions = dict(type='mmpartgcd.PredictionDumpHook', output_path=args.out)
    model_options = {key: value for key, value in parse_overrides(args).items() if key.startswith('model.')}
    if args.amp and cfg.model.type.startswith('mmpartgcd.'):
        model_options['model.precision'] = cfg.model.precision
    evaluate(cfg, args.checkpoint, args.seed, model_options)
