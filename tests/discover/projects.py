"""Projects for tests: synthetic ones without an encoder, and options for a tiny random encoder."""

import colorsys
import csv
import io
from pathlib import Path

import numpy as np
from PIL import Image

from mmpartgcd.discover.ingest import register_files, register_images, store_encoded_images
from mmpartgcd.discover.label_sources import InputRow
from mmpartgcd.discover.labeling import apply_input_labels
from mmpartgcd.discover.outputs import write_outputs
from mmpartgcd.discover.project import Project
from mmpartgcd.discover.records import THUMBNAIL_DIRECTORY, EncodedImages
from mmpartgcd.discover.thumbnails import _encode_thumbnail
from mmpartgcd.utils.bisection import normalize_vectors

_TINY_VIT = dict(model_name='deit_tiny_patch16_224', pretrained=False, img_size=32, patch_size=4, embed_dim=24, depth=2)
_TINY_SIGLIP = dict(patch_size=8, embed_dim=36, depth=1)
QUICK_OPTIONS = {'model.precision': 'fp32'} | {f'model.backbone.{key}': value for key, value in _TINY_VIT.items()}
DEFAULT_OPTIONS = QUICK_OPTIONS | {f'model.backbone.describer.{key}': value for key, value in _TINY_SIGLIP.items()}


def build_synthetic_project(directory, image_count=60, class_count=6, noise=0.7, width=32):
    """Create a clustered project in ``directory``, with its originals in the sibling ``<name>-images``.

    The image with id ``i + 1`` is ``class<c>_<i>.jpg``, of class ``c = i % class_count``. The first half of the classes
    are known as ``Class <c>``, and their first three images are labelled.
    """
    directory, rng = Path(directory).resolve(), np.random.default_rng(0)
    image_directory = directory.with_name(f'{directory.name}-images')
    classes = np.arange(image_count) % class_count
    features = rng.normal(size=(class_count, width))[classes] + noise * rng.normal(size=(image_count, width))
    parts = rng.normal(size=(class_count, 4, 8))[classes] + rng.normal(size=(image_count, 4, 8))
    maps = np.broadcast_to(np.eye(4).reshape(4, 2, 2).repeat(2, axis=1).repeat(2, axis=2), (image_count, 4, 4, 4))
    jpegs = [_encode_color(index / class_count) for index in range(class_count)]
    thumbnails = [_encode_thumbnail(Image.open(io.BytesIO(jpeg))) for jpeg in jpegs]
    with Project.create(directory) as project, project.database.transaction():
        image_directory.mkdir()
        (directory / THUMBNAIL_DIRECTORY).mkdir()
        names, rows = [f'{index:012x}{0:012x}.jpg' for index in range(image_count)], {}
        for index, true_class in enumerate(classes):
            is_labelled = true_class < class_count // 2 and index < 3 * class_count
            path = image_directory / f'class{true_class}_{index}.jpg'
            rows[index + 1] = InputRow(path, f'Class {true_class}' if is_labelled else None)
            path.write_bytes(jpegs[true_class])
            (directory / THUMBNAIL_DIRECTORY / names[index]).write_bytes(thumbnails[true_class])
        project.database.set_settings(encoder='synthetic')
        register_images(project.database, names)
        register_files(project.database, {row.path: image_id for image_id, row in rows.items()}, {})
        encoded = EncodedImages(normalize_vectors(features), parts, maps)
        store_encoded_images(project.database, 'synthetic', list(rows), encoded)
        apply_input_labels(project, rows)
        project.recluster(class_count)
        layout = [(image_id, *rng.random(2)) for image_id in list(rows)[:2000]]
        project.database.set_settings(layout={'image_count': image_count, 'points': layout})
        write_outputs(project)
    return directory


def _encode_color(hue):
    buffer = io.BytesIO()
    color = tuple(round(255 * channel) for channel in colorsys.hsv_to_rgb(hue, 0.8, 0.9))
    Image.new('RGB', (64, 48), color).save(buffer, 'JPEG')
    return buffer.getvalue()


def read_rows(path):
    return list(csv.DictReader(io.StringIO(Path(path).read_text(encoding='utf-8-sig'))))


def write_rows(path, rows, delimiter=','):
    with open(path, 'w', encoding='utf-8-sig', newline='') as file:
        csv.writer(file, delimiter=delimiter).writerows([rows[0].keys(), *(row.values() for row in rows)])
