"""``report.html``: a read-only summary of a project in one file, with embedded images and without scripts or paths."""

import base64
import colorsys
from importlib.resources import files
from typing import TYPE_CHECKING, NamedTuple

import jinja2
import PIL.Image

from ..utils.files import write_atomically
from .records import Category, Image
from .rendering import encode_jpeg, get_part_color, highlight_part

if TYPE_CHECKING:
    from .project import Project

REPORT_FILE = 'report.html'
DOUBTFUL_BELOW = 0.5
_PREVIEW_SIDE = 170
_MAX_GALLERY_SIZE = 6
#: The number of typical images over all categories, which bounds the file size.
_TYPICAL_IMAGE_BUDGET = 1200
_MAX_DOUBTFUL_IMAGES = 48


class _Figure(NamedTuple):
    data_url: str
    file_name: str
    caption: str


class _Section(NamedTuple):
    category: Category
    typical: list[_Figure]
    doubtful: list[_Figure]
    #: The part that best separates the category from ``category.nearest_id``, and examples from both.
    part_index: int | None
    comparison: list[_Figure]


def write_report(project: Project) -> None:
    """Write ``report.html`` into ``project.directory`` atomically."""
    page = _ReportBuilder(project).render_page()
    with write_atomically(project.directory / REPORT_FILE) as file:
        file.write(page.encode('utf-8', 'backslashreplace'))


def _compute_category_color(category_id: int) -> str:
    """Return the color of ``category_id``. Hues are spaced by the golden ratio, so that consecutive ids differ."""
    rgb = colorsys.hsv_to_rgb(category_id * 0.618 % 1, 0.75, 0.6 + 0.15 * (category_id % 3))
    return '#' + bytes(round(255 * channel) for channel in rgb).hex()


class _ReportBuilder:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.categories = {category.id: category for category in project.list_categories()}
        self.gallery_size = min(max(_TYPICAL_IMAGE_BUDGET // (len(self.categories) or 1), 1), _MAX_GALLERY_SIZE)

    def render_page(self) -> str:
        layout = self.project.get_layout()
        layout_images = self.project.get_images([image_id for image_id, _, _ in layout])
        points = [
            (x, y, self.categories[image.category_id])
            for (_, x, y), image in zip(layout, layout_images, strict=True)
            if image.category_id in self.categories
        ]
        novel_first = sorted(self.categories.values(), key=lambda category: category.is_known)
        doubtful = self.project.list_low_confidence_images(below=DOUBTFUL_BELOW)
        source = files(__package__).joinpath(REPORT_FILE).read_text(encoding='utf-8')
        return jinja2.Template(source, autoescape=True, trim_blocks=True).render(
            summary=self.project.get_summary(),
            categories=self.categories,
            sections=[self._build_section(category) for category in novel_first],
            points=points,
            doubtful=[self._build_low_confidence_figure(image) for image in doubtful[:_MAX_DOUBTFUL_IMAGES]],
            doubtful_count=len(doubtful),
            doubtful_below=DOUBTFUL_BELOW,
            get_category_color=_compute_category_color,
            get_part_color=get_part_color,
        )

    def _build_section(self, category: Category) -> _Section:
        images = self.project.list_images(category.id, limit=self.gallery_size)
        typical = [self._build_figure(image, 'confirmed' if image.is_confirmed else '') for image in images]
        if self.gallery_size < _MAX_GALLERY_SIZE // 2:
            return _Section(category, typical, [], None, [])
        least_confident = self.project.list_images(category.id, limit=self.gallery_size, order='doubtful')
        doubtful = [self._build_low_confidence_figure(image) for image in least_confident if image.confidence < 0.9]
        if category.nearest_id not in self.categories:
            return _Section(category, typical, doubtful, None, [])
        nearest = self.categories[category.nearest_id]
        part_index = self.project.find_separating_part(category.id, nearest.id)
        comparison = [
            self._build_figure(image, side.name, part_index)
            for side in (category, nearest)
            for image in self.project.list_images(side.id, limit=self.gallery_size // 2)
        ]
        return _Section(category, typical, doubtful, part_index, comparison)

    def _build_low_confidence_figure(self, image: Image) -> _Figure:
        candidate_ids = (image.category_id, image.runner_up_id)
        names = [self.categories[category_id].name for category_id in candidate_ids if category_id in self.categories]
        return self._build_figure(image, f'{" or ".join(names)} ({image.confidence:.2f})')

    def _build_figure(self, image: Image, caption: str, part_index: int | None = None) -> _Figure:
        try:
            with PIL.Image.open(self.project.get_thumbnail_path(image.id)) as thumbnail:
                thumbnail.thumbnail((_PREVIEW_SIDE, _PREVIEW_SIDE), reducing_gap=1)
                preview = thumbnail.convert('RGB')
        except OSError:  # a missing thumbnail must not prevent assignments.csv, which is written after the report
            preview = PIL.Image.new('RGB', (_PREVIEW_SIDE, _PREVIEW_SIDE), 'gray')
        if part_index is not None:
            preview = highlight_part(preview, self.project.get_part_maps(image.id), part_index)
        encoded = base64.b64encode(encode_jpeg(preview, quality=75)).decode()
        return _Figure(f'data:image/jpeg;base64,{encoded}', image.file_name, caption)
