"""Downloading and unpacking dataset archives."""

import hashlib
import http.client
import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from pathlib import Path
from typing import IO
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from tqdm import tqdm

from ..utils.errors import InputError

_CHUNK_BYTES = 2**20
_TIMEOUT_SECONDS = 60
_MACOS_METADATA_NAMES = {'__MACOSX', '.DS_Store'}
#: zipfile raises ``RuntimeError`` for an encrypted member or an unsupported compression method.
_ARCHIVE_ERRORS = (OSError, EOFError, RuntimeError, tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def download_file(url: str, path: Path) -> None:
    """Download ``url`` to ``path``, resuming after the bytes that ``path`` already contains."""
    offset = path.stat().st_size if path.exists() else 0
    try:
        with urlopen(Request(url, headers={'Range': f'bytes={offset}-'}), timeout=_TIMEOUT_SECONDS) as response:
            offset = offset if response.status == HTTPStatus.PARTIAL_CONTENT else 0
            total_bytes = response.length and offset + response.length
            progress = tqdm(desc='Downloading', initial=offset, total=total_bytes, unit='B', unit_scale=True)
            with path.open('ab' if offset else 'wb') as file, progress:
                while chunk := response.read1(_CHUNK_BYTES):
                    progress.update(file.write(chunk))
            if response.length:
                raise ConnectionError(f'the connection closed with {response.length} bytes remaining')
    except (OSError, http.client.HTTPException) as error:
        is_past_end = isinstance(error, HTTPError) and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE
        if not (offset and is_past_end):
            raise InputError(
                f'Cannot download {url}: {error}. Run the command again to resume, or download the file manually '
                'and pass it as --archive.'
            ) from error


def check_md5(path: Path, expected: str) -> None:
    """Raise ``InputError`` unless the MD5 checksum of ``path`` is ``expected``."""
    with path.open('rb') as file:
        actual = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    if actual != expected:
        raise InputError(
            f'{path} has the MD5 checksum {actual}, expected {expected}. Delete it and download it again, or unpack '
            'it manually if you trust it.'
        )


def unpack_archive(archive: Path, root: Path, nested_archives: Mapping[str, str] | None = None) -> None:
    """Unpack the tar or zip file ``archive`` into ``root`` through a staging directory, overwriting no files.

    Args:
        nested_archives: By file name, the relative output directory of each nested archive to unpack. If this is
            not empty, other nested archives are skipped.
    """
    staging_directory = root / '.unpacking'
    shutil.rmtree(staging_directory, ignore_errors=True)
    try:
        staging_directory.mkdir(parents=True)
        with archive.open('rb') as file:
            _extract_members(file, staging_directory, nested_archives)
        entries = sorted(staging_directory.iterdir())
        if [entry.name for entry in entries if entry.is_dir()] == [root.name]:  # avoids CUB_200_2011/CUB_200_2011
            entries = [*filter(Path.is_file, entries), *sorted((staging_directory / root.name).iterdir())]
        if conflicts := [entry.name for entry in entries if (root / entry.name).exists()]:
            raise InputError(
                f'{root} already contains {conflicts[0]}. Omit --archive to verify it, or use another directory.'
            )
        for entry in entries:
            entry.rename(root / entry.name)
    except _ARCHIVE_ERRORS as error:
        raise InputError(
            f'Cannot unpack {archive}: {" ".join(str(error).split())}. If it is corrupt, download it again. '
            'If its format is unsupported, unpack it manually.'
        ) from error
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)


def _extract_members(archive: IO[bytes], directory: Path, nested_archives: Mapping[str, str] | None = None) -> None:
    for name, member in tqdm(_iter_members(archive), 'Unpacking', unit=' files', delay=1, leave=False):
        if not _MACOS_METADATA_NAMES.isdisjoint(Path(name).parts):
            continue
        path = directory / name
        if not path.resolve().is_relative_to(directory.resolve()):
            raise InputError(
                f'The archive member {name!r} resolves to {path.resolve()}, outside the output directory {directory}. '
                'Pass another file as --archive.'
            )
        if nested_archives and path.suffix in ('.tar', '.zip'):
            if path.name in nested_archives:
                _extract_nested_archive(member, path.parent / nested_archives[path.name])
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open('wb') as file:
                shutil.copyfileobj(member, file)


def _extract_nested_archive(member: IO[bytes], directory: Path) -> None:
    """Extract ``member`` into ``directory``, whether or not its paths start with that directory's name."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=directory.parent) as temporary_directory:
        copy_path, contents = Path(temporary_directory, 'archive'), Path(temporary_directory, 'contents')
        contents.mkdir()
        with copy_path.open('w+b') as file:  # a backward seek in a compressed member would decompress it again
            shutil.copyfileobj(member, file)
            file.seek(0)
            _extract_members(file, contents)
        if (contents / directory.name).is_dir():
            for entry in list(contents.iterdir()):
                entry.rename(directory.parent / entry.name)
        else:
            contents.rename(directory)


def _iter_members(archive: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield the name and stream of each regular file in ``archive``. Links, devices and modes are not recreated."""
    is_zip = archive.read(2) == b'PK'
    archive.seek(0)
    if is_zip:
        with zipfile.ZipFile(archive) as zip_file:
            yield from ((info.filename, zip_file.open(info)) for info in zip_file.infolist() if not info.is_dir())
        return
    with tarfile.open(fileobj=archive) as tar_file:
        for info in tar_file:
            if info.isfile() and (member := tar_file.extractfile(info)):
                yield info.name, member
            elif not info.isdir():
                raise InputError(
                    f'The archive member {info.name!r} is a link or a device (tar type {info.type!r}), expected a '
                    'regular file or a directory. Pass another file as --archive.'
                )
        while tar_file.fileobj.read(_CHUNK_BYTES):  # gzip verifies its checksum only at the end of the stream
            pass
