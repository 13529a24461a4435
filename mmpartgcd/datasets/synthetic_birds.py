"""Synthetic bird images in CUB's layout, for tests and the demo.

A species is a combination of head, wing and tail on a common body. Pose and background are sampled per image,
independently of the species.
"""

import itertools
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from ..utils.errors import InputError

_SIZE = 256
_OVERSAMPLING = 2
_BODY, _DARK, _BILL = (196, 180, 156), (35, 30, 30), (235, 160, 40)
_HEADS = {'red': (205, 35, 35), 'blue': (40, 85, 205), 'black': (28, 28, 32), 'yellow': (240, 210, 40)}
_WINGS = {'barred': (40, 40, 45), 'spotted': (150, 70, 25), 'green': (40, 140, 70), 'violet': (130, 60, 170)}
_TAILS = ('forked', 'fanned')
#: Object coordinates: the bird faces right, y increases downward, and the extent is about [-1, 1].
KEYPOINTS = {
    'beak': (0.82, -0.42),
    'crown': (0.48, -0.64),
    'eye': (0.56, -0.48),
    'breast': (0.42, 0.08),
    'belly': (0.12, 0.33),
    'wing': (-0.14, -0.02),
    'tail': (-0.80, 0.10),
    'leg': (0.10, 0.60),
}


def _list_species() -> list[tuple[str, str, str]]:
    """Return all (head, wing, tail) combinations. Any two of the first 16 differ in the head or the wing."""
    heads, wings = list(_HEADS), list(_WINGS)
    return [
        (heads[head], wings[(head + shift) % 4], _TAILS[(shift + tail_offset) % 2])
        for tail_offset, shift, head in itertools.product(range(2), range(4), range(4))
    ]


def _build_ellipse(x: float, y: float, width: float, height: float, rotation: float = 0.0) -> np.ndarray:
    angle = np.linspace(0, 2 * np.pi, 40)
    vertices = (width * np.cos(angle) + 1j * height * np.sin(angle)) * np.exp(1j * rotation) + complex(x, y)
    return np.column_stack([vertices.real, vertices.imag])


def _build_polygons(head: str, wing: str, tail: str) -> list[tuple]:
    """Return the (vertices, color) pairs of a bird with ``head``, ``wing`` and ``tail``, in rendering order."""
    forked = [(-0.4, -0.05), (-1.1, -0.12), (-0.84, 0.1), (-1.08, 0.36), (-0.4, 0.2)]
    fanned = [(-0.4, -0.02), (-0.9, -0.14), (-1.0, 0.0), (-1.02, 0.14), (-0.98, 0.28), (-0.86, 0.38), (-0.4, 0.18)]
    polygons: list[tuple] = [(forked, (70, 55, 45)) if tail == 'forked' else (fanned, (120, 110, 105))]
    for x in (-0.08, 0.08):
        polygons.append(([(x, 0.3), (x + 0.05, 0.3), (x + 0.05, 0.68), (x + 0.17, 0.73), (x, 0.73)], _DARK))
    polygons += [
        (_build_ellipse(0, 0.04, 0.58, 0.38, -0.25), _BODY),
        (_build_ellipse(-0.14, -0.02, 0.42, 0.21, -0.3), _WINGS[wing]),
    ]
    for step in np.linspace(-0.24, 0.24, 4):
        x, y = -0.14 + step, -0.02 - 0.3 * step
        if wing == 'barred':
            polygons.append((_build_ellipse(x, y, 0.025, 0.15, -0.3), (240, 240, 235)))
        elif wing == 'spotted':
            polygons += [(_build_ellipse(x, y + offset, 0.035, 0.035), (245, 225, 180)) for offset in (-0.07, 0.07)]
    return [
        *polygons,
        ([(0.68, -0.51), (0.98, -0.41), (0.68, -0.33)], _BILL),
        (_build_ellipse(0.48, -0.42, 0.28, 0.27), _HEADS[head]),
        (_build_ellipse(0.56, -0.48, 0.06, 0.06), (245, 245, 245)),
        (_build_ellipse(0.57, -0.48, 0.035, 0.035), _DARK),
    ]


def _render_background(rng: np.random.Generator, size: int) -> Image.Image:
    tint = rng.uniform((110, 130, 110), (170, 190, 200))
    noise = (tint + rng.normal(0, 16, (6, 6, 1)) + rng.normal(0, 6, (6, 6, 3))).clip(0, 255)
    image = Image.fromarray(noise.astype(np.uint8)).resize((size, size), Image.Resampling.BICUBIC)
    for _ in range(rng.integers(4)):
        endpoints = rng.uniform(0, size, 4).tolist()
        ImageDraw.Draw(image).line(endpoints, fill=(105, 100, 80), width=int(rng.integers(3, 10)))
    return image.filter(ImageFilter.GaussianBlur(4))


def _render_bird(species: tuple[str, str, str], rng: np.random.Generator) -> tuple[Image.Image, np.ndarray]:
    """Return an image of ``species`` with a pose sampled from ``rng``, and its keypoints (J, 2) in pixels."""
    size = _SIZE * _OVERSAMPLING
    angle, scale = rng.uniform(-0.45, 0.45), rng.uniform(0.3, 0.38) * size
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    pose = scale * rotation * np.array([rng.choice([-1, 1]), 1])
    center = rng.uniform(0.45, 0.55, 2) * size
    brightness = rng.uniform(0.88, 1.08)
    image = _render_background(rng, size)
    canvas = ImageDraw.Draw(image)
    for vertices, color in _build_polygons(*species):
        fill = tuple(min(255, int(brightness * channel)) for channel in color)
        canvas.polygon((np.asarray(vertices) @ pose + center).ravel().tolist(), fill=fill)
    return image.reduce(_OVERSAMPLING), (np.array(list(KEYPOINTS.values())) @ pose + center) / _OVERSAMPLING


def draw_birds(
    root: str | Path, num_classes: int = 8, train_per_class: int = 24, test_per_class: int = 4, seed: int = 0
) -> Path:
    """Write a synthetic dataset that the ``CUB`` reader can open to ``root``, and return ``root``."""
    species = _list_species()
    if not 2 <= num_classes <= len(species):
        raise InputError(f'num_classes must be in [2, {len(species)}], got {num_classes}.')
    root, rng = Path(root), np.random.default_rng(seed)
    names = [
        f'{label:03d}.{head}_head_{wing}_wing_{tail}_tail'
        for label, (head, wing, tail) in enumerate(species[:num_classes], 1)
    ]
    images, labels, splits, points, boxes = [], [], [], [], []
    per_class = train_per_class + test_per_class
    for image_id, (label, index) in enumerate(itertools.product(range(num_classes), range(per_class)), 1):
        image, keypoints = _render_bird(species[label], rng)
        name = f'{names[label]}/{index:04d}.jpg'
        (root / 'images' / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(root / 'images' / name, quality=92)
        images.append(f'{image_id} {name}')
        labels.append(f'{image_id} {label + 1}')
        splits.append(f'{image_id} {int(index < train_per_class)}')
        points += [f'{image_id} {part} {x:.1f} {y:.1f} 1' for part, (x, y) in enumerate(keypoints, 1)]
        boxes.append(' '.join(map(str, [image_id, *keypoints.min(axis=0), *np.ptp(keypoints, axis=0)])))

    (root / 'parts').mkdir(exist_ok=True)
    for name, lines in {
        'classes.txt': [f'{label} {name}' for label, name in enumerate(names, 1)],
        'images.txt': images,
        'image_class_labels.txt': labels,
        'train_test_split.txt': splits,
        'bounding_boxes.txt': boxes,
        'parts/parts.txt': [f'{part} {name}' for part, name in enumerate(KEYPOINTS, 1)],
        'parts/part_locs.txt': points,
    }.items():
        (root / name).write_text('\n'.join(lines) + '\n', encoding='utf-8')
    return root
