"""Preparing benchmarks from a loopback HTTP server and from local archives."""

import hashlib
import http.server
import io
import pickle
import shutil
import tarfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from mmpartgcd.apis import prepare_data
from mmpartgcd.cli import main
from mmpartgcd.datasets import CIFAR10, CIFAR100
from mmpartgcd.datasets.archives import unpack_archive
from mmpartgcd.datasets.benchmarks import BENCHMARKS
from mmpartgcd.datasets.split import read_benchmark_split
from mmpartgcd.utils.errors import InputError
from tests.apis.test_part_runs import celeba, part_imagenet  # noqa: F401
from tests.datasets.test_benchmarks import ANNOTATIONS, create_empty_files, unpack_annotations
from tests.support import needs_shared

ROOT = Path('data/CUB_200_2011')
SYNTHETIC_STATISTICS = {'classes': 6, 'known classes': 2, 'labelled': 7, 'unlabelled': 35, 'test images': 12}


class RangeRequestHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server, start = self.server, int(self.headers.get('Range', 'bytes=0-').removeprefix('bytes=').rstrip('-'))
        server.requested_offsets.append(start)
        start *= server.supports_ranges
        if server.data is None or start >= len(server.data):
            return self.send_error(404 if server.data is None else 416)
        self.send_response(206 if server.supports_ranges else 200)
        self.send_header('Content-Length', len(server.data) - start)
        self.end_headers()
        self.wfile.write(server.data[start : server.disconnect_offset])


def build_tar(files, mode='w'):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode=mode) as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname, content = tarfile.SYMTYPE, content, b''
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return data.getvalue()


def read_files(directory, prefix=''):
    return {
        prefix + str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob('*') if path.is_file()
    }


@pytest.fixture(scope='module')
def archive_bytes(birds):
    return build_tar(read_files(birds, 'CUB_200_2011/') | {'attributes.txt': b''}, 'w:gz')


@pytest.fixture(autouse=True)
def server(monkeypatch, archive_bytes):
    """Replace every download URL with a loopback server that serves the synthetic birds as CUB."""
    with http.server.HTTPServer(('127.0.0.1', 0), RangeRequestHandler) as server:
        vars(server).update(data=archive_bytes, requested_offsets=[], supports_ranges=True, disconnect_offset=None)
        url = f'http://127.0.0.1:{server.server_port}/birds.tgz'
        monkeypatch.setenv('no_proxy', '127.0.0.1')
        for name, benchmark in BENCHMARKS.items():
            if benchmark.md5:
                monkeypatch.setitem(
                    BENCHMARKS, name, benchmark._replace(origin=url, md5=hashlib.md5(archive_bytes).hexdigest())
                )
        for dataset_class in (CIFAR10, CIFAR100):
            monkeypatch.setattr(dataset_class, 'url', url)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def _expect_synthetic_statistics(server, monkeypatch):
    monkeypatch.setitem(BENCHMARKS, 'cub', BENCHMARKS['cub']._replace(expected=SYNTHETIC_STATISTICS))


@pytest.mark.parametrize('supports_ranges', [True, False])
def test_interrupted_download_resumes(server, _expect_synthetic_statistics, birds, capsys, supports_ranges):
    server.supports_ranges, server.disconnect_offset = supports_ranges, 5000
    with pytest.raises(InputError, match=r'bytes remaining\. Run the command again'):
        prepare_data('cub')
    server.disconnect_offset = None
    main(['prepare-data', 'cub'])
    captured = capsys.readouterr()
    assert 'Downloading: 100%' in captured.err
    assert ['unlabelled', '35', '35'] in map(str.split, captured.out.splitlines())
    assert read_files(ROOT) == read_files(birds) | {'attributes.txt': b''}
    assert prepare_data('cub') == captured.out.strip()
    assert server.requested_offsets == [0, 5000]


def test_complete_download_is_not_repeated(server, _expect_synthetic_statistics, archive_bytes):
    ROOT.mkdir(parents=True)
    (ROOT / '.birds.tgz').write_bytes(archive_bytes)
    assert 'Use it with' in prepare_data('cub')
    assert server.requested_offsets == [len(archive_bytes)]


@pytest.mark.parametrize(('data', 'message'), [(None, '404'), (b'<html>Moved</html>', 'has the MD5 checksum')])
def test_invalid_download_is_not_unpacked(server, data, message):
    server.data = data
    with pytest.raises(InputError, match=message):
        prepare_data('cub')
    assert not list(ROOT.glob('[!.]*'))


def test_local_archives_are_unpacked_without_overwriting(server, _expect_synthetic_statistics, birds):
    shutil.make_archive('images', 'zip', birds, 'images')
    Path('rest.tar').write_bytes(
        build_tar({name: data for name, data in read_files(birds).items() if 'images/' not in name})
    )
    main(['prepare-data', 'cub', '--data-root', 'output', '--archive', 'images.zip', 'rest.tar'])
    with pytest.raises(InputError, match='already contains images'):
        prepare_data('cub', 'output', ['images.zip'])
    assert (read_files(Path('output')), server.requested_offsets) == (read_files(birds), [])


def test_invalid_archives_leave_no_files(archive_bytes, tmp_path):
    with zipfile.ZipFile('up.zip', 'w') as archive:
        archive.writestr('../../escaped', 'x')
    for name, data, message in [
        ('up.zip', Path('up.zip').read_bytes(), 'outside the output directory'),
        ('up.tar', build_tar({'fine': b'', '../../escaped': b'x'}), 'outside the output directory'),
        ('absolute.tar', build_tar({str(tmp_path / 'escaped'): b'x'}), 'outside the output directory'),
        ('link.tar', build_tar({'link': str(tmp_path), 'link/escaped': b'x'}), 'a link'),
        ('cut.tgz', archive_bytes[:-5000], 'Cannot unpack'),
        ('sum.tgz', archive_bytes[:-8] + bytes(8), 'CRC check failed'),
        ('faces.7z', b'7z' * 999, 'unpack it manually'),
        ('birds.tgz', build_tar({'other': b''}), 'has the MD5 checksum'),
    ]:
        Path(name).write_bytes(data)
        with pytest.raises(InputError, match=message):
            prepare_data('cub', 'output', [name])
        assert not [*Path('output').glob('*'), *Path().glob('escaped')]


def test_only_benchmark_classes_are_extracted_from_imagenet():
    wnids = read_benchmark_split('imagenet100')['wnids']
    Path('all.tar').write_bytes(
        build_tar({f'{w}.tar': build_tar({f'{w}_1.JPEG': b'x'}) for w in ['n00000000', *wnids]})
    )
    assert 'Use it with' in prepare_data('imagenet100', 'output', ['all.tar'])
    assert sorted(read_files(Path('output'))) == [f'train/{w}/{w}_1.JPEG' for w in wnids]


@pytest.mark.parametrize('outer_prefix', ['', 'PartImageNet_OOD/'])
@pytest.mark.parametrize('inner_prefix', ['', 'train/'])
def test_nested_partimagenet_archives_are_unpacked(part_imagenet, outer_prefix, inner_prefix):  # noqa: F811
    with zipfile.ZipFile('train.zip', 'w') as archive:
        for name, data in read_files(part_imagenet / 'train', inner_prefix).items():
            archive.writestr(name, data)
    with zipfile.ZipFile('outer.zip', 'w', zipfile.ZIP_DEFLATED) as archive:
        archive.write('train.zip', f'{outer_prefix}train.zip')
        archive.write('train.zip', f'{outer_prefix}val.zip')
        archive.write(part_imagenet / 'train.json', f'{outer_prefix}train.json')
    with pytest.raises(InputError, match='differs from the protocol'):  # the fixture has only a few images
        prepare_data('partimagenet', 'output', ['outer.zip'])
    expected = read_files(part_imagenet / 'train', 'train/') | {
        'train.json': (part_imagenet / 'train.json').read_bytes()
    }
    assert read_files(Path('output', outer_prefix)) == expected


def test_concurrent_readers_download_cifar_once(server, monkeypatch):
    batch = pickle.dumps({'data': np.zeros((2, 3072), np.uint8), 'labels': [0, 1]})
    server.data = build_tar({f'{CIFAR10.base_folder}/batch': batch}, 'w:gz')
    monkeypatch.setattr(CIFAR10, 'tgz_md5', hashlib.md5(server.data).hexdigest())
    for name in ('train_list', 'test_list'):
        monkeypatch.setattr(CIFAR10, name, [['batch', hashlib.md5(batch).hexdigest()]])
    with ThreadPoolExecutor(4) as pool:
        sizes = list(pool.map(lambda _: len(CIFAR10('cifar', serialize_data=False)), range(4)))
    assert (sizes, server.requested_offsets) == ([2] * 4, [0])


def test_invalid_arguments_raise_input_errors_without_a_download(server, birds, part_imagenet):  # noqa: F811
    create_empty_files('cifar', ['notes.txt'])
    for arguments, message in [
        (['cars'], 'no longer host'),
        (['birds'], 'Expected name to be one of cub'),
        (['cub', 'output', ['absent.tgz']], 'no archive at'),
        (['cub', birds], r'(?s)differs from the protocol.*classes +6 +200'),
        (['partimagenet', part_imagenet], r'(?s)differs from the protocol.*train images +\d\d +14858'),
        (['cifar10', 'cifar'], 'no intact'),
        (['cifar100', 'cifar'], 'no intact'),
    ]:
        with pytest.raises(InputError, match=message):
            prepare_data(*arguments)
    assert server.requested_offsets == []


def test_published_counts_are_displayed_but_not_enforced(celeba):  # noqa: F811
    create_empty_files('herbs/small-train', [f'{name}/a.jpg' for name in range(683)])
    assert 'train images 683 34225 (reported)' in ' '.join(prepare_data('herbarium19', 'herbs').split())
    assert 'test images 8 283 (reported)' in ' '.join(prepare_data('celeba', celeba).split())


@needs_shared
@pytest.mark.parametrize('name', ['cub', 'aircraft', 'cars'])
def test_real_annotations_match_the_protocol(name):
    root = Path('copy')
    if name == 'cub':
        unpack_annotations(name, root)
        create_empty_files(root / 'images', (root / 'images.txt').read_text().split()[1::2])
    elif name == 'aircraft':
        unpack_annotations(name, root / 'data')
        lines = [line for path in root.glob('data/*.txt') for line in path.read_text().splitlines()]
        create_empty_files(root / 'data/images', [f'{line[:7]}.jpg' for line in lines])
    else:
        shutil.copytree(ANNOTATIONS / 'scars', root / 'devkit')
        create_empty_files(root / 'cars_train', [f'{number:05d}.jpg' for number in range(1, 8145)])
    assert prepare_data(name, root).count(BENCHMARKS[name].expected['labelled digest']) == 2


def test_macos_metadata_of_several_archives_is_skipped():
    for name in 'ab':
        with zipfile.ZipFile(f'{name}.zip', 'w') as archive:
            for member in (f'{name}/1.jpg', f'__MACOSX/{name}/._1.jpg', '.DS_Store'):
                archive.writestr(member, name)
        unpack_archive(Path(f'{name}.zip'), ROOT)
    assert read_files(ROOT) == {'a/1.jpg': b'a', 'b/1.jpg': b'b'}
