"""CIFAR-10 and CIFAR-100."""

from pathlib import Path

from filelock import FileLock
from mmpretrain import datasets
from mmpretrain.datasets.utils import download_and_extract_archive

from ...registry import DATASETS
from ...utils.errors import InputError


@DATASETS.register_module()
class CIFAR10(datasets.CIFAR10):
    """mmpretrain's CIFAR-10 reader, whose samples hold RGB arrays, with a download that is safe under concurrency.

    mmpretrain downloads on rank 0, but every process is rank 0 until the process group is initialized, and nodes
    may not share a file system. A file lock selects one downloader per directory instead.
    """

    def load_data_list(self) -> list[dict]:
        try:
            if self.download and not self._check_integrity():
                self._download_archive()
            return super().load_data_list()
        except (OSError, RuntimeError, AssertionError) as error:
            raise InputError(
                f'{self.data_root} has no intact {self.base_folder}, and it was not downloaded ({error}). Unpack '
                f'{self.url} into {self.data_root}, or set --data-root to the parent directory of {self.base_folder}.'
            ) from error

    def _download_archive(self) -> None:
        root = self.data_prefix['root']
        with FileLock(Path(root, '.download.lock')):
            if not self._check_integrity():
                download_and_extract_archive(self.url, root, filename=self.filename, md5=self.tgz_md5)


@DATASETS.register_module()
class CIFAR100(CIFAR10, datasets.CIFAR100):
    """mmpretrain's CIFAR-100 reader, with the download of :class:`CIFAR10`."""
