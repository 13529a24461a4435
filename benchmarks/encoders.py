"""Print each frozen encoder's CPU seconds per image and its mean cosine with the fp32 features.

OMP_NUM_THREADS=1 python -m benchmarks.encoders IMAGE_DIRECTORY [--images N]
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from mmpartgcd.discover.encoder_inputs import load_views
from mmpartgcd.models.backbones import SigLIP, SplitViT
from mmpartgcd.precision import select_cpu_kernels
from mmpartgcd.utils.allocator import configure_allocator
from mmpartgcd.utils.image_scanning import scan_images

_ENCODERS: dict[str, Callable[[], Any]] = {
    'DINO ViT-B/16': lambda: SplitViT('vit_base_patch16_224.dino'),
    'SigLIP ViT-B/16': SigLIP,
    'DINOv2 ViT-S/14': lambda: SplitViT('vit_small_patch14_dinov2.lvd142m'),
}
#: The ``precision`` and ``merge_blocks`` of each column. The first is the reference.
_SETTINGS = (('fp32', 0), ('int8', 0), ('int8', 7))


@torch.no_grad()
def encode_pixels(model: Any, pixels: Tensor) -> Tensor:
    mean, std = 255 * torch.tensor([model.input_mean, model.input_std])[:, :, None, None]
    if isinstance(model, SplitViT):
        return model((pixels - mean) / std)[0].cls
    with select_cpu_kernels(model.precision):
        return model((pixels - mean) / std)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('image_directory', type=Path)
    parser.add_argument('--images', type=int, default=8, help='the image count (default: %(default)s)')
    args = parser.parse_args()
    configure_allocator()
    paths = scan_images(args.image_directory).images
    (pixels,) = load_views(paths[:: max(len(paths) // args.images, 1)][: args.images], 224)
    for name, create_model in _ENCODERS.items():
        model, features = create_model().eval(), []
        for model.precision, model.merge_blocks in _SETTINGS:
            encode_pixels(model, pixels[:1])  # quantizes the weights
            start = time.process_time()
            features.append(encode_pixels(model, pixels))
            seconds = (time.process_time() - start) / len(pixels)
            cosine = torch.cosine_similarity(features[0], features[-1]).mean()
            print(f'{name}, {model.precision}, merge_blocks={model.merge_blocks}: {seconds:.2f} s, cosine {cosine:.4f}')


if __name__ == '__main__':
    main()
