"""The records that a project returns, and the names of its files."""

from typing import Literal, NamedTuple

import numpy as np

DATABASE_FILE = 'project.sqlite'
MODEL_FILE = 'model.pth'
ASSIGNMENTS_FILE = 'assignments.csv'
THUMBNAIL_DIRECTORY = 'pictures'
FORMAT_VERSION = 3
MIN_IMAGE_COUNT = 4

QuestionKind = Literal['image', 'label', 'merge', 'split']


class Assignment(NamedTuple):
    """One row of ``assignments.csv``."""

    path: str
    #: Empty for an image that was discarded, or that ``predict`` rejects.
    category: str
    #: Whether the user named the category or labelled an image in it.
    known: bool
    #: In [0, 1]. It ranks the images, and is not a calibrated probability.
    confidence: float
    runner_up: str
    #: Whether the category is the user's decision and not the model's prediction.
    labelled: bool = False


class Category(NamedTuple):
    """A non-empty category. Its ``id`` is never reused."""

    id: int
    name: str
    #: Whether the user named it or confirmed an image in it.
    is_known: bool
    image_count: int
    confirmed_count: int
    mean_confidence: float
    #: The most confusable other category.
    nearest_id: int | None
    #: The most typical image.
    cover_image_id: int


class Image(NamedTuple):
    """One distinct image, which may have several identical files."""

    id: int
    #: ``None`` if the image is discarded.
    category_id: int | None
    is_confirmed: bool
    confidence: float
    runner_up_id: int | None
    file_name: str


class Summary(NamedTuple):
    """Counts over a project. ``image_count`` includes the discarded images and ``confirmed_count`` does not."""

    image_count: int
    confirmed_count: int
    discarded_count: int
    skipped_count: int
    category_count: int
    edits_since_clustering: int
    undo_description: str | None


class Question(NamedTuple):
    """An entry of the review queue.

    ``'image'`` and ``'label'`` ask for the category of ``image_ids[0]``, with ``category_ids`` as candidates. An
    answer other than the first candidate also becomes the prediction for the similar ``other_image_ids``.
    ``'merge'`` asks whether two ``category_ids`` are the same, and ``'split'`` whether two groups of one category
    differ. For these two, ``image_ids`` and ``other_image_ids`` are the two groups, most typical first.
    """

    id: int
    kind: QuestionKind
    image_ids: list[int]
    other_image_ids: list[int]
    category_ids: list[int]


class EncodedImages(NamedTuple):
    """The encoder's output for B images: unit ``features`` (B, D), ``parts`` (B, T, C) and ``maps`` (B, T, h, w)."""

    features: np.ndarray
    parts: np.ndarray
    maps: np.ndarray
