"""EXIF-oriented JPEG thumbnails, named by the digest of the original file. They are also the encoder's input."""

import hashlib
import io
import warnings
from collections.abc import Container, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import Image
from tqdm import tqdm

from ..utils.files import write_atomically
from ..utils.image_decoding import ImageDecodeError, decode_image

_SHORT_SIDE = 256
_MAX_LONG_SIDE = 1024
#: The first JPEG quality whose file fits ``_MAX_BYTES`` is used, or else the last.
_JPEG_QUALITIES = (92, 85, 75, 60)
_MAX_BYTES = 34_000


def make_thumbnails(
    paths: Sequence[Path], directory: Path, omitted_names: Container[str] = ()
) -> tuple[dict[Path, str], dict[Path, str]]:
    """Write the missing thumbnails of ``paths``, except ``omitted_names``, to ``directory``. Equal files share one.

    Returns:
        The thumbnail's file name for each readable path, and the reason for each other path.
    """
    directory.mkdir(parents=True, exist_ok=True)
    names, skipped = {}, {}
    with warnings.catch_warnings(action='ignore'), ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(_make_thumbnail, path, directory, omitted_names) for path in paths]
        try:
            for path, future in zip(paths, tqdm(futures, 'Reading images', delay=1), strict=True):
                try:
                    names[path] = future.result()
                except ImageDecodeError as error:
                    skipped[path] = error.reason
                except OSError as error:
                    skipped[path] = error.strerror or str(error)
        finally:
            pool.shutdown(cancel_futures=True)
    return names, skipped


def compute_thumbnail_name(path: Path) -> str:
    with path.open('rb') as file:
        return hashlib.file_digest(file, 'sha256').hexdigest()[:24] + '.jpg'


def _make_thumbnail(path: Path, directory: Path, omitted_names: Container[str]) -> str:
    name = compute_thumbnail_name(path)
    if name not in omitted_names and not (directory / name).exists():
        data = _encode_thumbnail(decode_image(path, min_side=2 * _SHORT_SIDE))
        with write_atomically(directory / name) as output:
            output.write(data)
    return name


def _encode_thumbnail(image: Image.Image) -> bytes:
    scale = _SHORT_SIDE / min(image.size)
    width, height = (min(scale * side, _MAX_LONG_SIDE) for side in image.size)
    image.thumbnail((width, height), Image.Resampling.BICUBIC)
    for quality in _JPEG_QUALITIES:
        buffer = io.BytesIO()
        image.save(buffer, 'JPEG', quality=quality, optimize=True)
        if buffer.tell() <= _MAX_BYTES:
            break
    return buffer.getvalue()
