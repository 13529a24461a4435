"""Commands that convert model files: ``convert`` and ``export-model``."""

import argparse

from .arguments import Subparsers, add_command, add_override_arguments, parse_overrides, parse_positive_int


def register_commands(subparsers: Subparsers) -> None:
    parser = add_command(
        subparsers,
        'convert',
        _run_convert,
        "Convert a checkpoint of the authors' SimGCD, SPTNet, CMS or PDiscoNet code.",
    )
    parser.add_argument('config', help='mmpartgcd config of the same method and dataset')
    parser.add_argument('checkpoint', help="checkpoint file in the authors' format")
    parser.add_argument('out', help='output checkpoint file')
    add_override_arguments(parser, uses_cache=False)

    parser = add_command(
        subparsers,
        'export-model',
        _run_export_model,
        'Export a trained model to ONNX, to torch.export, or to a small safetensors file for sharing.',
    )
    parser.add_argument('config', nargs='?', help="the checkpoint's config; a shared model needs none")
    parser.add_argument('checkpoint', help='checkpoint file, or a shared model (.safetensors or hf://OWNER/NAME)')
    parser.add_argument('out', help='output file, whose suffix selects the format: .onnx, .pt2 or .safetensors')
    parser.add_argument(
        '--image-size',
        nargs=2,
        type=parse_positive_int,
        metavar=('HEIGHT', 'WIDTH'),
        help='accept only images of this size (default: any size)',
    )
    add_override_arguments(parser, uses_cache=False)


def _run_convert(args: argparse.Namespace) -> None:
    from ..apis import convert_checkpoint, load_config

    convert_checkpoint(load_config(args.config, options=parse_overrides(args)), args.checkpoint, args.out)
    print(f'Saved {args.out}')


def _run_export_model(args: argparse.Namespace) -> None:
    from ..apis import export_model

    export_model(args.config, args.checkpoint, args.out, args.image_size, parse_overrides(args))
    print(f'Saved {args.out}')
