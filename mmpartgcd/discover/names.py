"""Category names: normalization, lookup and generation."""

import itertools
import re
import unicodedata

from ..utils.errors import InputError
from .database import Database

GENERATED_NAME = re.compile(r'new-\d+')


def normalize_name(name: str) -> str:
    """Return ``name`` in NFC (macOS stores NFD), with whitespace collapsed and undecodable bytes escaped."""
    return ' '.join(unicodedata.normalize('NFC', name).encode(errors='backslashreplace').decode().split())


def validate_name(name: str) -> str:
    """Return the normalized ``name``, which must not be empty."""
    if not (normalized := normalize_name(name)):
        raise InputError(f'A category name must not be empty, got {name!r}.')
    return normalized


class NameIndex:
    """Resolve names to category ids, within one transaction.

    A non-empty category takes precedence over an alias, which is the former name of a renamed or merged category,
    and an alias over an empty category. An exact match takes precedence over one that ignores case.
    """

    def __init__(self, database: Database) -> None:
        self.database = database
        categories = database.execute('SELECT name, id FROM categories ORDER BY id DESC')
        aliases = database.execute('SELECT name, category_id FROM aliases')
        non_empty = database.execute(
            'SELECT name, id FROM categories WHERE EXISTS (SELECT 1 FROM members WHERE category_id = id) ORDER BY -id'
        )
        entries = [*categories, *aliases, *non_empty]  # later entries win
        self._exact_ids = dict(entries)
        self._folded_ids = {name.casefold(): category_id for name, category_id in entries}
        candidates = (f'new-{number:03d}' for number in itertools.count(1))
        self._unused_names = (name for name in candidates if name not in self._folded_ids)

    def find_category(self, name: str, ignore_case: bool = True) -> int | None:
        return self._exact_ids.get(name) or (self._folded_ids.get(name.casefold()) if ignore_case else None)

    def generate_name(self) -> str:
        """Return the first of ``new-001``, ``new-002``, ... that the project has never used."""
        return next(self._unused_names)

    def create_category(self, name: str | None = None) -> int:
        """Insert a category named ``name`` (default: generated), and return its id."""
        name = name or self.generate_name()
        is_named = not GENERATED_NAME.fullmatch(name)
        category_id = self.database.query_value(
            'INSERT INTO categories VALUES (NULL, ?, ?) RETURNING id', name, is_named
        )
        self._exact_ids[name] = category_id
        self._folded_ids.setdefault(name.casefold(), category_id)
        return category_id

    def find_or_create_category(self, name: str, ignore_case: bool = True) -> int:
        return self.find_category(name, ignore_case) or self.create_category(name)
