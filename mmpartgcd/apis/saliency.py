"""Saliency maps from a self-supervised ViT, for images without foreground masks."""

import sys
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from PIL import ExifTags, Image
from torch import Tensor
from tqdm import tqdm

from .. import compat
from ..datasets import LoadImage, ResizeShortSide
from ..models import ViewPreprocessor
from ..models.backbones import ViTKeys
from ..precision import autocast
from ..utils.errors import InputError
from ..utils.files import write_atomically
from ..utils.image_scanning import scan_images


def select_salient_partition(attention: Tensor, keys: Tensor) -> Tensor:
    """Return the foreground (h, w) in [0, 1], from one image's ``attention`` (1, h, w) and unit ``keys`` (C, h, w).

    As in TokenCut (Wang et al., CVPR 2022), a normalized cut partitions the graph of patches whose keys have a cosine
    similarity above 0.2. The foreground is the partition that correlates positively with the attention.
    """
    similarity = keys.flatten(1).T @ keys.flatten(1)
    adjacency = (similarity > 0.2).float().clamp(min=1e-5)
    degree_scale = adjacency.sum(dim=1).rsqrt()
    eigenvectors = torch.linalg.eigh(degree_scale[:, None] * adjacency * degree_scale).eigenvectors
    fiedler_vector = degree_scale * eigenvectors[:, -2]
    scores = (fiedler_vector - fiedler_vector.mean()) / fiedler_vector.std().clamp(min=1e-12)
    foreground_sign = (scores @ attention.flatten()).sign()
    return torch.sigmoid(6 * scores * foreground_sign).view(keys.shape[1:])


@torch.no_grad()
def write_saliency(
    image_directory: str | Path, output_directory: str | Path, model_name: str, size: int = 224, **backbone: Any
) -> int:
    """Write a grayscale PNG saliency map for each image in ``image_directory`` that has none, and return their count.

    A map has the pixel order and the EXIF orientation of its image.

    Args:
        image_directory: The directory to search recursively for images.
        output_directory: The root directory of the maps, in the layout that ``find_foreground`` reads.
        model_name: The timm name of the ViT.
        size: The shorter side of the ViT's input, in pixels.
        **backbone: Further arguments of ``ViTKeys``.
    """
    paths = scan_images(Path(image_directory).expanduser().absolute()).images
    paths_by_output = {
        Path(output_directory, path.parent.name, f'{path.stem}.png').expanduser(): path for path in paths
    }
    if len(paths_by_output) < len(paths):
        raise InputError(
            f'image_directory={image_directory} has {len(paths)} images but only {len(paths_by_output)} distinct '
            'output paths. Rename the images that have the same file stem and parent directory name.'
        )
    paths_by_output = {output_path: path for output_path, path in paths_by_output.items() if not output_path.exists()}
    if existing_count := len(paths) - len(paths_by_output):
        print(f'Keeping the {existing_count} maps that {output_directory} already contains.', file=sys.stderr)
    device = torch.device(compat.select_device())
    model = ViTKeys(model_name, heads=None, **backbone).to(device).eval()
    if size < 2 * model.patch_size:
        raise InputError(f'size must be at least {2 * model.patch_size} pixels (two patches), got {size}.')
    preprocessor = ViewPreprocessor(model.input_mean, model.input_std).to(device)
    for output_path, path in tqdm(paths_by_output.items(), 'Saliency', disable=None):
        sample = ResizeShortSide(size)(LoadImage(upright=False)({'img_path': path}))
        input_size = [round(side / model.patch_size) * model.patch_size for side in sample['img_shape']]
        inputs = F.interpolate(preprocessor({'inputs': sample['img'][None]})['inputs'], input_size, mode='bilinear')
        with autocast('auto', device, gradients=False):
            attention, keys = model(inputs)
        saliency = F.interpolate(
            select_salient_partition(attention[0], keys[0])[None, None], sample['ori_shape'], mode='bilinear'
        )
        exif = Image.Exif()
        with Image.open(path) as image:
            exif[ExifTags.Base.Orientation] = image.getexif().get(ExifTags.Base.Orientation, 1)
        output_path.parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(output_path) as file:
            Image.fromarray((255 * saliency[0, 0]).round().byte().cpu().numpy()).save(file, 'PNG', exif=exif)
    return len(paths_by_output)
