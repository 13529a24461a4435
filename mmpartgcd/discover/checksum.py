"""The ``checksum`` column of ``assignments.csv``, which encodes each row's values at write time.

Unlike the ``suggested`` column, it is not changed by a spreadsheet's Replace All.
"""

import hashlib
import re
from typing import NamedTuple

DIGEST_LENGTH = 12
_PATTERN = re.compile(r'k([0-9a-f]*)_([0-9a-f]+)_(\d+)_([01])', re.IGNORECASE)


class RowChecksum(NamedTuple):
    """The values of one row at write time. ``str`` returns the ``checksum`` cell value."""

    #: The prefix of the file's digest, which identifies the image if its path changes. It may be empty.
    image_digest: str
    category_digest: str
    #: The number of rows that had this category.
    category_row_count: int
    is_labelled: bool

    def __str__(self) -> str:
        return f'k{self.image_digest}_{self.category_digest}_{self.category_row_count}_{self.is_labelled:d}'


def parse_checksum(cell: str) -> RowChecksum | None:
    match = _PATTERN.fullmatch(cell)
    return RowChecksum(match[1].lower(), match[2].lower(), int(match[3]), match[4] == '1') if match else None


def hash_category_name(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:8]
