"""Decoding of users' image files to 8-bit sRGB, as an image viewer displays them.

libvips decodes JPEG, PNG and TIFF: at any bit depth, at reduced size, and regardless of malformed metadata. Its wheels
have no decoder for HEIC, BMP, PNM or JPEG 2000, so Pillow decodes the other formats. Formats are detected by content.
"""

import io
import math
import struct
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, TiffImagePlugin, UnidentifiedImageError

from .errors import InputError

if TYPE_CHECKING:
    import pyvips

pillow_heif.register_heif_opener()

IMAGE_SUFFIXES = (
    *('.jpg', '.jpeg', '.jpe', '.jfif', '.jif', '.mpo', '.png', '.apng', '.tif', '.tiff', '.webp', '.gif', '.bmp'),
    *('.dib', '.avif', '.heic', '.heif', '.hif', '.jp2', '.j2k', '.jpf', '.jpx', '.pbm', '.pgm', '.ppm', '.pnm'),
    *('.pfm', '.tga', '.psd', '.qoi'),
)
#: Larger images are rejected before decoding, as decompression bombs.
MAX_PIXELS = 1_000_000_000

_VIPS_LOADERS = {b'\xff\xd8\xff': 'jpegload_buffer', b'\x89PNG': 'pngload_buffer'} | dict.fromkeys(
    (b'II*\0', b'MM\0*', b'II+\0', b'MM\0+'), 'tiffload_buffer'
)
_VIPS_DTYPES = dict(uchar='u1', char='i1', ushort='u2', short='i2', uint='u4', int='i4', float='f4', double='f8')
_PILLOW_FORMATS = ('WEBP', 'GIF', 'BMP', 'AVIF', 'HEIF', 'JPEG2000', 'PPM', 'PSD', 'QOI', 'TIFF', 'DIB', 'TGA')
_TIFF_YCBCR = 6
_SENSOR_BIT_DEPTHS = (8, 10, 12, 14, 16)
#: A truncated file is accepted if this fraction of its rows is intact.
_MIN_INTACT_FRACTION = 0.9
_TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class ImageDecodeError(InputError):
    """The error raised for an image file that cannot be decoded."""

    @property
    def reason(self) -> str:
        """Return the message of the decoder's exception, ``__cause__``, on one line and without the path."""
        return ' '.join(str(self.__cause__).split())


class _RawImage(NamedTuple):
    #: (H, W, C) in the file's data type: gray, RGB or CMYK channels, then an optional alpha channel.
    pixels: np.ndarray
    is_cmyk: bool
    icc_profile: bytes | None
    exif_orientation: int


def decode_image(path: str | Path, min_side: int | None = None) -> Image.Image:
    """Return the first frame of ``path`` as RGB, with EXIF orientation, ICC profile and a white background applied.

    Args:
        path: The image file.
        min_side: Allows downscaling during decoding, to a short side of at least this many pixels.

    Raises:
        ImageDecodeError: The file is unreadable, corrupt, in an unsupported format or larger than ``MAX_PIXELS``.
    """
    try:
        data = Path(path).read_bytes()
        loader = _select_vips_loader(data)
        return _convert_raw_image(_decode_with_vips(data, loader, min_side) if loader else _decode_with_pillow(data))
    except Exception as error:  # Decoders raise many exception types on corrupt input.
        raise ImageDecodeError(f'Cannot decode the image {path}: {" ".join(str(error).split())}') from error


def convert_pil_image(image: Image.Image) -> Image.Image:
    """Return a copy of ``image`` in mode RGB, with the conversions of :func:`decode_image`."""
    try:
        return _convert_raw_image(_read_pil_image(image))
    except (OSError, ValueError, SyntaxError) as error:  # Image.open defers decoding
        raise ImageDecodeError(f'Cannot decode the PIL image: {error}') from error


def _convert_raw_image(raw: _RawImage) -> Image.Image:
    image = _convert_to_srgb(raw)
    transpose = _TRANSPOSE_BY_ORIENTATION.get(raw.exif_orientation)
    return image if transpose is None else image.transpose(transpose)


def scale_to_uint8(pixels: np.ndarray) -> np.ndarray:
    """Map ``pixels`` of any numeric type to 0..255.

    Non-negative integers are scaled by the smallest sensor bit depth that holds them, because 10- to 14-bit data is
    stored in 16-bit files. Floats within 0..1 are scaled by 255. Other data is stretched over its value range, without
    the outermost 0.1% at each end. NaN becomes 0.
    """
    if pixels.dtype == np.uint8:
        return pixels
    finite = pixels[np.isfinite(pixels)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    if pixels.dtype.kind != 'f' and low >= 0 and high < 2**16:
        low, high = 0, next(2**bits - 1 for bits in _SENSOR_BIT_DEPTHS if high < 2**bits)
    elif low >= 0 and 0.1 < high <= 1:
        low, high = 0, 1
    else:
        low, high = np.percentile(finite, (0.1, 99.9)).tolist()
    normalized = (pixels.astype(np.float32) - low) / (high - low or 1)
    return (255 * np.nan_to_num(normalized).clip(0, 1)).round().astype(np.uint8)


def _select_vips_loader(data: bytes) -> str | None:
    """Return the name of the libvips operation that decodes ``data``, or ``None`` if Pillow must."""
    loader = next((name for signature, name in _VIPS_LOADERS.items() if data.startswith(signature)), None)
    if loader == 'tiffload_buffer':
        with suppress(SyntaxError, ValueError, OSError):  # a sample format that only libvips reads
            tags = TiffImagePlugin.TiffImageFile(io.BytesIO(data)).tag_v2
            if tags.get(ExifTags.Base.PhotometricInterpretation) == _TIFF_YCBCR:
                return None  # libvips would return YCbCr samples as RGB.
    return loader


def _validate_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f'{width} x {height} exceeds the limit of {MAX_PIXELS:,} pixels')


def _decode_with_vips(data: bytes, loader: str, min_side: int | None) -> _RawImage:
    import pyvips

    pyvips.cache_set_max(0)  # The operation cache would keep every file's bytes alive.

    def open_image(fail_on: str) -> pyvips.Image:
        options = dict(access='sequential', fail_on=fail_on, unlimited=True)
        image = pyvips.Operation.call(loader, data, **options)
        _validate_size(image.width, image.height)
        factor = max(min(image.width, image.height) // min_side, 1) if min_side else 1
        if image.interpretation in ('lab', 'labq', 'labs'):
            image = image.colourspace('srgb')
        if factor == 1:
            return image
        if loader == 'jpegload_buffer':
            return pyvips.Operation.call(loader, data, shrink=min(2 ** int(math.log2(factor)), 8), **options)
        return image.shrink(factor, factor)

    is_tiff = loader == 'tiffload_buffer'
    # Below fail_on='error', libvips returns black pixels for a TIFF whose codec it lacks.
    image = open_image(fail_on='error' if is_tiff else 'truncated')
    try:
        pixels = _fetch_rows(image, image.height)
    except pyvips.Error:
        if is_tiff:  # Pillow has the Zstandard and LZMA codecs.
            return _decode_with_pillow(data)
        _fetch_rows(open_image(fail_on='truncated'), math.ceil(_MIN_INTACT_FRACTION * image.height))
        pixels = _fetch_rows(open_image(fail_on='none'), image.height)
    metadata = {name: image.get(name) for name in ('icc-profile-data', 'orientation') if image.get_typeof(name)}
    is_cmyk = image.interpretation == 'cmyk'
    return _RawImage(pixels, is_cmyk, metadata.get('icc-profile-data'), metadata.get('orientation', 1))


def _fetch_rows(image: pyvips.Image, row_count: int) -> np.ndarray:
    """Decode the first ``row_count`` rows of ``image`` in the calling thread.

    ``image.numpy()`` uses a thread pool, which deadlocks in forked dataloader workers.
    """
    import pyvips

    buffer = pyvips.Region.new(image).fetch(0, 0, image.width, row_count)
    return np.frombuffer(buffer, _VIPS_DTYPES[image.format]).reshape(row_count, image.width, image.bands)


def _decode_with_pillow(data: bytes) -> _RawImage:
    try:
        if pillow_heif.get_file_mimetype(data).startswith('image/heic'):
            # Image.open would reject the 200-megapixel files of phones.
            heif_file = pillow_heif.open_heif(data)
            _validate_size(*heif_file.size)
            image = heif_file.to_pillow()
        else:
            image = Image.open(io.BytesIO(data), formats=_PILLOW_FORMATS)
    except UnidentifiedImageError:
        raise ValueError('not a supported image format' if data else 'empty file') from None
    return _read_pil_image(image)


def _read_pil_image(image: Image.Image) -> _RawImage:
    _validate_size(*image.size)
    image.load()
    icc_profile, orientation = image.info.get('icc_profile'), 1
    with suppress(SyntaxError, ValueError, OSError, struct.error):  # malformed EXIF
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    if image.has_transparency_data:
        image = image.convert('RGBA')
    elif image.mode not in ('L', 'RGB', 'CMYK', 'F') and not image.mode.startswith('I'):
        image = image.convert('RGB')
    return _RawImage(np.atleast_3d(np.asarray(image)), image.mode == 'CMYK', icc_profile, orientation)


def _convert_to_srgb(raw: _RawImage) -> Image.Image:
    height, width, channel_count = raw.pixels.shape
    mode = 'CMYK' if raw.is_cmyk else 'RGB' if channel_count >= 3 else 'L'
    color_count = Image.getmodebands(mode)
    image = Image.frombytes(mode, (width, height), scale_to_uint8(raw.pixels[..., :color_count]).tobytes())
    if raw.icc_profile:
        with suppress(ImageCms.PyCMSError):  # Viewers ignore a corrupt profile, or one for another color space.
            srgb = ImageCms.createProfile('sRGB')
            image = ImageCms.profileToProfile(image, io.BytesIO(raw.icc_profile), srgb, outputMode='RGB') or image
    image = image.convert('RGB')
    if channel_count == color_count + 1:
        alpha = Image.fromarray(scale_to_uint8(raw.pixels[..., color_count]))
        image = Image.composite(image, Image.new('RGB', image.size, 'white'), alpha)
    return image
