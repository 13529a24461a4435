"""decode_image and scan_images, on common image formats, color modes and metadata."""

import io
import multiprocessing
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
import pyvips
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_strategies
from PIL import Image, ImageCms, ImageOps
from PIL.PngImagePlugin import PngInfo

from mmpartgcd.datasets import LoadImage
from mmpartgcd.utils.image_decoding import ImageDecodeError, decode_image, scale_to_uint8
from mmpartgcd.utils.image_scanning import scan_images

COLOR = Image.fromarray(np.random.default_rng(0).integers(0, 256, (3, 4, 3), np.uint8)).resize((128, 96))
GRAY = np.asarray(ImageOps.autocontrast(COLOR.convert('L')))


def assert_decodes_to(path, expected, tolerance=3):
    actual, expected = np.asarray(decode_image(path), float), np.atleast_3d(np.asarray(expected, float))
    assert actual.shape[:2] == expected.shape[:2]
    assert np.abs(actual - expected).mean() <= tolerance


@pytest.mark.parametrize('suffix', ['jpe', 'png', 'tif', 'webp', 'gif', 'bmp', 'avif', 'HIF', 'jp2', 'ppm', 'tga'])
def test_formats_are_listed_and_detected_by_content(suffix):
    COLOR.save(f'image.{suffix}')
    (path,) = scan_images(Path()).images
    assert_decodes_to(path.rename('ä [1].jpg'), COLOR, tolerance=6)


@pytest.mark.parametrize('compression', ['tiff_lzw', 'tiff_adobe_deflate', 'packbits', 'jpeg', 'zstd', 'lzma'])
def test_each_tiff_compression_is_decoded(compression):
    COLOR.save('image.tif', compression=compression)
    assert_decodes_to('image.tif', COLOR)


@pytest.mark.parametrize('mode', ['1', 'P', 'LA', 'RGBA', 'CMYK', 'YCbCr', 'LAB'])
def test_each_tiff_color_mode_is_decoded(mode):
    image = COLOR.convert(mode)
    image.save('image.tif')
    assert_decodes_to('image.tif', image.convert('RGB'), tolerance=8 if mode == 'LAB' else 1)  # Lab white points differ


@pytest.mark.parametrize(
    ('dtype', 'black', 'white'),
    [
        *(('u2', 0, 2**bits - 1) for bits in (10, 12, 16)),
        *(('u4', 0, 2**32 - 1), ('i4', 0, 65535), ('i2', -1000, 3000)),
        *(('f4', 0, 1), ('f4', 0, 255), ('f4', -1, 1)),
    ],
)
@pytest.mark.parametrize('channel_count', [1, 3])
def test_high_bit_depths_keep_their_contrast(dtype, black, white, channel_count):
    pixels = np.dstack([black + GRAY / 255 * (white - black)] * channel_count).astype(dtype)
    pyvips.Image.new_from_array(pixels).tiffsave('image.tif')
    assert_decodes_to('image.tif', GRAY)


@pytest.mark.parametrize('upright', [True, False])
def test_16_bit_pgm_is_scaled_to_uint8(upright):
    Path('image.pgm').write_bytes(b'P5 128 96 65535\n' + (GRAY.astype('u2') * 257).astype('>u2').tobytes())
    assert (LoadImage(upright)({'img_path': 'image.pgm'})['img'] == GRAY[..., None]).all()


@given(numpy_strategies.arrays(st.sampled_from(['f4', 'i4', 'u2']), 12))
def test_scaling_is_monotonic(pixels):
    scaled = scale_to_uint8(pixels)
    finite = np.isfinite(pixels)
    assert (np.diff(scaled[finite][pixels[finite].argsort()].astype(int)) >= 0).all()


@pytest.mark.parametrize('suffix', ['jpg', 'png', 'webp', 'heic', 'avif'])
@pytest.mark.parametrize('orientation', [2, 3, 5, 6, 7, 8])
def test_exif_orientation_is_applied(suffix, orientation):
    image = COLOR.copy()
    image.getexif()[0x0112] = orientation
    image.save(f'image.{suffix}', exif=image.getexif().tobytes())
    assert_decodes_to(f'image.{suffix}', ImageOps.exif_transpose(image), tolerance=6)


def test_malformed_metadata_is_ignored():
    tags = struct.pack('<HHI4s', 0x112, 3, 1, b'\6') + struct.pack('<HHI4s', 0x11A, 2, 3, b'72')
    COLOR.save('text_resolution.jpg', exif=b'Exif\0\0II*\0\x08\0\0\0\2\0' + tags + bytes(4))
    assert_decodes_to('text_resolution.jpg', COLOR.rotate(-90, expand=True))
    long_text = PngInfo()
    long_text.add_itxt('XML:com.adobe.xmp', 'x' * 2_000_000, zip=True)
    for name, options in {
        'long_text.png': dict(pnginfo=long_text),
        'headerless_exif.png': dict(exif=b'\0\x08\0\x02\x01\x12\0\x03' + bytes(8)),
        'headerless_exif.webp': dict(exif=b'\0\x08\0\x02\x01\x12\0\x03' + bytes(8), lossless=True),
        'corrupt_profile.jpg': dict(icc_profile=b'not a profile'),
    }.items():
        COLOR.save(name, **options)
        assert_decodes_to(name, COLOR)


@pytest.mark.parametrize('suffix', ['jpg', 'png', 'tif', 'webp', 'heic'])
def test_icc_profile_is_applied(suffix):
    srgb_profile = ImageCms.ImageCmsProfile(ImageCms.createProfile('sRGB')).tobytes()
    swapped_profile = srgb_profile.replace(b'rXYZ', b'####').replace(b'bXYZ', b'rXYZ').replace(b'####', b'bXYZ')
    COLOR.save(f'image.{suffix}', icc_profile=swapped_profile)
    assert_decodes_to(f'image.{suffix}', np.asarray(COLOR)[..., ::-1], tolerance=6)


def test_200_megapixel_jpeg_is_downscaled_during_decoding():
    (pyvips.Image.black(16320, 12240) + 100).cast('uchar').jpegsave('image.jpg')
    image = decode_image('image.jpg', min_side=512)
    assert (image.size, image.getpixel((0, 0))) == ((2040, 1530), (100, 100, 100))


def test_undecodable_files_report_a_reason(monkeypatch):
    buffer = io.BytesIO()
    COLOR.resize((640, 480)).save(buffer, 'JPEG')
    Path('no_end_marker.jpg').write_bytes(buffer.getvalue()[:-20])
    assert_decodes_to('no_end_marker.jpg', COLOR.resize((640, 480)))
    monkeypatch.setattr('mmpartgcd.utils.image_decoding.MAX_PIXELS', 640 * 480)
    Image.new('1', (641, 480)).save('large.png')
    for data, reason in {
        b'': 'empty file',
        b'some text': 'not a supported image format',
        buffer.getvalue()[: buffer.tell() // 2]: 'premature end',
        Path('large.png').read_bytes(): 'exceeds the limit',
    }.items():
        Path('bad.jpg').write_bytes(data)
        with pytest.raises(ImageDecodeError, match=r'bad\.jpg') as raised:
            decode_image('bad.jpg')
        assert reason in raised.value.reason.lower()


def test_forked_workers_decode_after_the_parent():
    paths = ['image.jpg', 'image.png', 'image.tif', 'image.webp']
    for path in paths:
        COLOR.save(path)
    expected = [decode_image(path) for path in paths]
    with multiprocessing.get_context('fork').Pool(1) as pool:
        assert pool.map_async(decode_image, paths).get(timeout=60) == expected


@pytest.mark.parametrize('file_format', ['JPEG', 'WEBP'])
def test_benchmark_protocol_returns_pillow_pixels_without_libvips(file_format, monkeypatch):
    monkeypatch.setitem(sys.modules, 'pyvips', None)
    COLOR.save('image.jpg', file_format)
    with Image.open('image.jpg') as image:
        assert (LoadImage(upright=False)({'img_path': 'image.jpg'})['img'] == np.asarray(image)).all()


def test_scan_lists_every_ignored_entry():
    for name in ('a/1.JPG', 'a/1.CR3', 'a/._1.JPG', '.git/2.jpg', 'out/.mmpartgcd', 'out/3.jpg'):
        Path('root', name).parent.mkdir(parents=True, exist_ok=True)
        Path('root', name).touch()
    images, ignored = scan_images(Path('root'))
    assert images == [Path('root/a/1.JPG')]
    assert ignored == {
        Path('root/.git'): 'hidden directory',
        Path('root/a/._1.JPG'): 'hidden file',
        Path('root/a/1.CR3'): "unsupported file suffix '.CR3'",
    }
