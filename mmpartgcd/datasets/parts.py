"""A labelled dataset for training and evaluating part models."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from mmengine.dataset import Compose
from PIL import ExifTags, Image

from ..registry import DATASETS, TRANSFORMS
from ..utils.config_keys import validate_keys
from .foreground import find_foreground
from .seeded import SeededDataset, SeededIndex

#: The keys of an entry of ``more_passes``.
PASS_KEYS = ('split', 'pipeline')


@DATASETS.register_module()
class PartDataset(SeededDataset):
    """One split of a source, concatenated with the additional passes that the metrics require.

    Part evaluation reads uncropped images for the part metrics, center crops for the accuracy, and the training
    split for fitting the keypoint regressor. Each sample has a ``pass_name``, which is ``None`` in the main pass.

    Args:
        split: The ``split`` argument of ``source``, if it has one.
        more_passes: By pass name, overrides of ``split`` and ``pipeline``. ``None`` removes an inherited pass.
        foreground: The directory of the images' saliency maps or masks, absolute or relative to ``data_root``.
    """

    def __init__(
        self,
        source: dict,
        data_root: str,
        split: str | None = None,
        more_passes: dict[str, dict | None] | None = None,
        foreground: str | None = None,
        **kwargs: Any,
    ) -> None:
        self.splits: dict[str | None, str | None] = {None: split}
        self.pipelines = {}
        for name, overrides in (more_passes or {}).items():
            if overrides is None:
                continue
            validate_keys(overrides, PASS_KEYS, f'dataset.more_passes.{name}')
            self.splits[name] = overrides.get('split', split)
            if 'pipeline' in overrides:
                self.pipelines[name] = Compose([TRANSFORMS.build(transform) for transform in overrides['pipeline']])
        self.foreground = foreground and Path(data_root).expanduser() / Path(foreground).expanduser()
        self._input_shapes: dict[tuple, tuple] = {}
        super().__init__(source, data_root, **kwargs)

    def load_data_list(self) -> list[dict]:
        samples_by_split = {}
        for split in dict.fromkeys(self.splits.values()):
            metainfo, samples_by_split[split] = self.read_source(**{'split': split} if split else {})
            if split == self.splits[None]:
                self._metainfo.update(metainfo)
            if self.foreground:
                for sample in samples_by_split[split]:
                    sample['foreground_path'] = find_foreground(self.foreground, sample['img_path'])
        return [
            dict(sample, id=index, pass_name=name)
            for name, split in self.splits.items()
            for index, sample in enumerate(samples_by_split[split])
        ]

    def get_pipeline(self, info: dict) -> Callable[[dict], Any]:
        return self.pipelines.get(info['pass_name']) or self.pipeline

    def get_input_shape(self, index: int) -> tuple:
        """Return the pipeline's output shape at ``index``, memoized by pass, image size and orientation."""
        info = self.data_list[index]
        try:
            with Image.open(info['img_path']) as image:
                key: tuple = (info['pass_name'], image.size, image.getexif().get(ExifTags.Base.Orientation))
        except OSError:
            key = (index,)  # the pipeline reports the error
        if key not in self._input_shapes:
            self._input_shapes[key] = tuple(self.load_first_view(SeededIndex(index, 0)).shape)
        return self._input_shapes[key]
