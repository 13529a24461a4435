"""GET routes: the project's state as JSON, and its images as JPEG."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, cast

import PIL.Image
from flask import Blueprint, Response, abort, current_app, request
from werkzeug.local import LocalProxy

from ...utils.image_decoding import ImageDecodeError, decode_image
from ..project import Project
from ..records import Image
from ..rendering import encode_jpeg, get_part_color, highlight_part, tint_parts
from ..report import DOUBTFUL_BELOW

#: SQLite's largest integer.
MAX_ID = 2**63 - 1
_ID = f'int(max={MAX_ID})'
_LARGE_SIDE = 1600

blueprint = Blueprint('queries', __name__)
#: The project of the application that handles the current request.
project = cast(Project, LocalProxy(lambda: current_app.config['PROJECT']))


@blueprint.get('/api/state')
def get_state() -> dict[str, Any]:
    return {
        'name': project.directory.name,
        'doubtful_below': DOUBTFUL_BELOW,
        'summary': project.get_summary()._asdict(),
        'categories': [category._asdict() for category in project.list_categories()],
    }


@blueprint.get(f'/api/categories/<{_ID}:category_id>/<any(typical, doubtful):order>')
def list_category_images(category_id: int, order: Any) -> list[dict]:
    return _serialize_images(project.list_images(category_id, order=order))


@blueprint.get(f'/api/categories/<{_ID}:category_id>/split')
def get_split_proposal(category_id: int) -> list[list[int]]:
    return list(project.propose_split(category_id))


@blueprint.get(f'/api/categories/<{_ID}:category_id>/versus/<{_ID}:other_id>')
def get_comparison(category_id: int, other_id: int) -> dict[str, Any]:
    cover_image_id = project.get_category(category_id).cover_image_id
    return {
        'part_index': project.find_separating_part(category_id, other_id),
        'part_colors': [] if cover_image_id is None else _list_part_colors(cover_image_id),
    }


@blueprint.get('/api/doubtful')
def list_low_confidence_images() -> list[dict]:
    return _serialize_images(project.list_low_confidence_images(below=DOUBTFUL_BELOW))


@blueprint.get('/api/discarded')
def list_discarded_images() -> list[dict]:
    return _serialize_images(project.list_images(None))


@blueprint.get('/api/skipped')
def list_skipped_files() -> list[tuple[str, str]]:
    return project.list_skipped()


@blueprint.get('/api/questions')
def list_next_questions() -> list[dict]:
    """Return the next question, or an empty list, with typical images of its categories."""
    return [
        question._asdict() | {'example_ids': [_list_example_ids(key) for key in question.category_ids]}
        for question in project.list_questions(limit=1)
    ]


@blueprint.get(f'/api/images/<{_ID}:image_id>')
def get_image_details(image_id: int) -> dict[str, Any]:
    (image,) = project.get_images([image_id])
    neighbors = _serialize_images(project.list_neighbors(image_id))
    return image._asdict() | {'neighbors': neighbors, 'part_colors': _list_part_colors(image_id)}


@blueprint.get(f'/images/<{_ID}:image_id>/<any(small, large):size>.jpg')
def get_image_file(image_id: int, size: str) -> Response:
    """Return ``image_id`` as JPEG at ``size``. The query parameter ``part`` (``all`` or an index) adds an overlay."""
    part, thumbnail_path = request.args.get('part'), project.get_thumbnail_path(image_id)
    if not thumbnail_path.is_file():
        abort(404, f'The thumbnail {thumbnail_path.name} of image_id={image_id} is missing.')
    if size == 'small' and part is None:
        data = thumbnail_path.read_bytes()
    else:
        image = _load_large_image(image_id) if size == 'large' else decode_image(thumbnail_path)
        data = encode_jpeg(image if part is None else _draw_overlay(image, image_id, part))
    return Response(data, mimetype='image/jpeg', headers={'Cache-Control': 'private, max-age=86400'})


def _load_large_image(image_id: int) -> PIL.Image.Image:
    """Decode the original file of ``image_id``, or its thumbnail if the original is unreadable."""
    with suppress(ImageDecodeError):
        image = decode_image(project.get_original_path(image_id), min_side=_LARGE_SIDE * 3 // 4)
        image.thumbnail((_LARGE_SIDE, _LARGE_SIDE))
        return image
    return decode_image(project.get_thumbnail_path(image_id))


def _draw_overlay(image: PIL.Image.Image, image_id: int, part: str) -> PIL.Image.Image:
    part_maps = project.get_part_maps(image_id)
    if part == 'all':
        return tint_parts(image, part_maps)
    if part not in map(str, range(len(part_maps))):
        abort(404, f'part must be "all" or an index below {len(part_maps)}, got {part!r}.')
    return highlight_part(image, part_maps, int(part))


def _list_part_colors(image_id: int) -> list[str]:
    return [get_part_color(index) for index in range(len(project.get_part_maps(image_id)))]


def _list_example_ids(category_id: int) -> list[int]:
    return [image.id for image in project.list_images(category_id, limit=5)]


def _serialize_images(images: Iterable[Image]) -> list[dict]:
    return [image._asdict() for image in images]
