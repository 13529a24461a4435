"""POST routes. Each reads a JSON object, applies one edit, and returns the project's new state."""

import re
from collections.abc import Callable
from types import NoneType
from typing import Any

from flask import Blueprint, current_app, request

from ...utils.errors import InputError
from ..assignments_csv import import_edited_assignments
from ..outputs import write_outputs
from ..records import ASSIGNMENTS_FILE
from .queries import MAX_ID, get_state, project

blueprint = Blueprint('edits', __name__)

_ACTIONS: dict[str, Callable[[], Any]] = {
    'move': lambda: project.move_images(_read_image_ids(), _read_field('category', int, str)),
    'confirm': lambda: project.confirm_images(_read_image_ids()),
    'discard': lambda: project.discard_images(_read_image_ids()),
    'rename': lambda: project.rename_category(_read_field('category_id', int), _read_field('name', str)),
    'merge': lambda: project.merge_categories(_read_field('source_id', int), _read_field('target_id', int)),
    'split': lambda: project.split_category(_read_field('category_id', int), _read_image_ids()),
    'answer': lambda: project.answer_question(
        _read_field('question_id', int), _read_field('answer', bool, int, str, NoneType)
    ),
    'skip': lambda: project.skip_question(_read_field('question_id', int)),
    'undo': lambda: project.undo_last_edit(),
    'recluster': lambda: project.recluster(_read_field('num_classes', int, NoneType)),
    'export': lambda: write_outputs(project),
}


@blueprint.post(f'/api/<any({", ".join(_ACTIONS)}):action>')
def apply_action(action: str) -> dict[str, Any]:
    # A cross-origin request with a JSON content type needs a CORS preflight, which this server never grants.
    if not isinstance(request.json, dict):
        raise InputError(f'The request body must be a JSON object, got {type(request.json).__name__}.')
    if action != 'undo':
        _import_saved_table()
    _ACTIONS[action]()
    return get_state()


def _import_saved_table() -> None:
    """Import the edits in ``assignments.csv`` once it is saved, so that they cannot override later decisions."""
    path = project.directory / ASSIGNMENTS_FILE
    if path.exists() and (modification_time := path.stat().st_mtime_ns) != current_app.config.get('TABLE_MTIME'):
        import_edited_assignments(project)
        current_app.config['TABLE_MTIME'] = modification_time


def _read_field(name: str, *types: type) -> Any:
    return _validate_value(name, request.get_json().get(name), types)


def _read_image_ids() -> list[int]:
    return [_validate_value('image_ids', value, (int,)) for value in _read_field('image_ids', list)]


def _validate_value(name: str, value: Any, types: tuple[type, ...]) -> Any:
    if type(value) not in types:
        expected = ' or '.join(allowed.__name__ for allowed in types)
        raise InputError(f'{name} must be of type {expected}, got {value!r}.')
    if isinstance(value, int) and not 0 <= value <= MAX_ID:
        raise InputError(f'{name} must be in [0, {MAX_ID}], got {value}.')
    if isinstance(value, str) and re.search('[\ud800-\udfff]', value):
        raise InputError(f'{name} must be valid Unicode, got {value!r}.')
    return value
