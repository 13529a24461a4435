"""Commands that prepare datasets: ``prepare-data`` and ``saliency``."""

import argparse

from .arguments import Subparsers, add_command, parse_positive_int


def register_commands(subparsers: Subparsers) -> None:
    parser = add_command(
        subparsers, 'prepare-data', _run_prepare_data, 'Download or extract a benchmark, and validate its split.'
    )
    parser.add_argument(
        'name', help='cub, cars, aircraft, cifar10, cifar100, herbarium19, imagenet100, celeba or partimagenet'
    )
    parser.add_argument('--data-root', metavar='DIR', help="root directory of the dataset (default: its configs')")
    parser.add_argument(
        '--archive', nargs='+', action='extend', default=[], metavar='FILE', help='tar or zip files to extract'
    )

    parser = add_command(
        subparsers, 'saliency', _run_saliency, 'Compute saliency maps with a DINO ViT, for methods that require them.'
    )
    parser.add_argument('images', help='input directory, searched recursively for images')
    parser.add_argument('out', help='output directory of the saliency maps')
    parser.add_argument('--model', default='vit_small_patch16_224.dino', help='timm model name (default: %(default)s)')
    parser.add_argument(
        '--size', type=parse_positive_int, default=224, help='shorter side of the input, in pixels (default: 224)'
    )


def _run_prepare_data(args: argparse.Namespace) -> None:
    from ..apis import prepare_data

    print(prepare_data(args.name, args.data_root, args.archive))


def _run_saliency(args: argparse.Namespace) -> None:
    from ..apis.saliency import write_saliency

    map_count = write_saliency(args.images, args.out, args.model, args.size)
    print(f'Wrote {map_count} maps to {args.out}')
