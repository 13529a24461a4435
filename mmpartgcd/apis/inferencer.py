"""Inference of classes and parts on new images."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from mmengine.dataset import default_collate
from mmengine.model import BaseModel
from mmpretrain.apis.base import BaseInferencer
from mmpretrain.models import MultiLabelClsHead, MultiTaskHead
from mmpretrain.structures import DataSample
from PIL import Image
from torch import Tensor
from torchvision.transforms.v2.functional import pil_to_tensor

from ..models import CategoryDiscoverer, PartClassifier
from ..models.algorithms.explanation import compute_part_scores
from ..models.algorithms.samples import attach_embeddings, get_class_name
from ..models.necks import compute_centroids, get_named_outputs
from ..utils.errors import InputError
from ..utils.image_scanning import scan_images
from ..visualization import overlay_parts
from .image_pipeline import ImagePipeline, ImageSource, compute_visible_region, load_rgb
from .model_loading import load_model
from .shared_model import is_shared_model


def extract_part_outputs(model: BaseModel, inputs: Tensor, data_samples: list[DataSample]) -> dict[str, Tensor]:
    """Return the named neck outputs of ``model`` for ``inputs``, with part maps post-processed as in prediction."""
    if isinstance(model, CategoryDiscoverer):
        return model.extract_outputs(inputs)
    outputs = get_named_outputs(model.extract_feat(inputs))
    return model.postprocess_maps(outputs, inputs, data_samples) if isinstance(model, PartClassifier) else outputs


class PartInferencer(BaseInferencer):
    """Classify files, directories, PIL images or BGR arrays with a discovery model, or a model with a part neck.

    A call returns one dict per image, with the keys that docs/necks.md lists.

    Args:
        model: A config, a model from mmpretrain's ``get_model``, or the path or ``hf://`` URI of a shared model.
        pretrained: The checkpoint path. Required if ``model`` is a config, and ``None`` otherwise.
        device: The device of the model. Defaults to a GPU if one is available.
        foreground: The directory of the images' foreground masks, for a model that is evaluated with them.
    """

    visualize_kwargs = {'show_dir'}

    def __init__(
        self,
        model: str | Path | Config | BaseModel,
        pretrained: str | Path | None = None,
        device: Any = None,
        foreground: str | Path | None = None,
    ) -> None:
        if (isinstance(model, BaseModel) or is_shared_model(model)) == (pretrained is not None):
            raise InputError(
                'pretrained is required if model is a config, and must be None otherwise. Got '
                f'pretrained={pretrained!r} and a model of type {type(model).__name__}.'
            )
        if pretrained is not None:
            model = load_model(model, pretrained, device)  # type: ignore[arg-type]
        elif isinstance(model, str | Path):
            model = load_model(None, model, device)
        self.foreground = Path(foreground).expanduser() if foreground else None
        super().__init__(model, False, device)

    def _init_pipeline(self, cfg: Config) -> Callable:
        return ImagePipeline(cfg.test_dataloader.dataset.pipeline, self.foreground)

    def _inputs_to_list(self, inputs: ImageSource | list[ImageSource]) -> list[ImageSource]:
        sources: list[ImageSource] = []
        for entry in inputs if isinstance(inputs, list | tuple) else [inputs]:
            if not isinstance(entry, ImageSource):
                raise InputError(f'An input must be a path, a PIL image or a NumPy array, got {type(entry).__name__}.')
            sources += scan_images(Path(entry).expanduser()).images if isinstance(entry, str | Path) else [entry]
        return sources

    def preprocess(self, inputs: list[ImageSource], batch_size: int = 1) -> Iterator[list[dict]]:
        return self._get_chunk_data(map(self.pipeline, inputs), batch_size)

    @torch.inference_mode(False)  # the part scores are gradients, also within a caller's inference mode
    @torch.no_grad()
    def forward(self, inputs: list[dict]) -> list[DataSample]:
        """Predict ``inputs`` in batches of consecutive images of equal shape, since padding would change the maps."""
        groups = itertools.groupby(inputs, key=lambda packed: packed['inputs'][0].shape)
        return [sample for _, group in groups for sample in self._predict_batch(default_collate(list(group)))]

    def _predict_batch(self, batch: dict) -> list[DataSample]:
        samples, inputs = batch['data_samples'], self.model.data_preprocessor(batch, False)['inputs']
        outputs = extract_part_outputs(self.model, inputs, samples)
        if is_discovery := isinstance(self.model, CategoryDiscoverer):
            self.model.attach_scores(samples, outputs | self.model.apply_head(outputs['features']))
        elif 'parts' in outputs:
            attach_embeddings(samples, outputs['features'])
        else:
            raise InputError(
                f'The model has no part neck: its outputs {sorted(outputs)} lack "parts". Use mmpretrain\'s '
                'ImageClassificationInferencer.'
            )
        if 'parts' not in outputs:
            return samples
        for sample, maps, present in zip(samples, outputs['maps'].cpu(), outputs['present'].cpu(), strict=True):
            region = compute_visible_region(sample, inputs.shape[2:])
            origin, size = region.reshape(2, 2)
            map_size = maps.shape[:0:-1]  # (width, height)
            positions = origin + (compute_centroids(maps).numpy() + 0.5) * size / map_size
            sample.set_data(dict(part_maps=maps, part_present=present, region=region, part_positions=positions))
        has_classifier = getattr(self.model, 'with_head', False) and not isinstance(self.model.head, MultiTaskHead)
        if is_discovery or has_classifier:
            self._attach_predictions(samples, outputs, is_discovery)
        return samples

    def _attach_predictions(self, samples: list[DataSample], outputs: dict[str, Tensor], is_discovery: bool) -> None:
        def compute_scores(features: Tensor) -> Tensor:
            model = self.model
            return model.compute_scores(model.apply_head(features)) if is_discovery else model.head((features,))

        scores, part_scores = compute_part_scores(outputs, compute_scores)
        if not is_discovery:
            scores = scores.sigmoid() if isinstance(self.model.head, MultiLabelClsHead) else scores.softmax(dim=1)
        for sample, score, sample_part_scores in zip(samples, scores.cpu(), part_scores.cpu(), strict=True):
            sample.set_pred_score(score).set_pred_label(score.argmax()).set_field(sample_part_scores, 'part_scores')

    def visualize(self, inputs: list[ImageSource], preds: list[DataSample], show_dir: str | Path | None = None) -> None:
        if show_dir is None:
            return
        if any('part_maps' not in sample for sample in preds):
            raise InputError(
                f'show_dir={show_dir} requires a model with a part neck, but the predictions have no part_maps.'
            )
        Path(show_dir).mkdir(parents=True, exist_ok=True)
        for index, (source, sample) in enumerate(zip(inputs, preds, strict=True)):
            origin, size = sample.region.reshape(2, 2)
            image = Image.fromarray(load_rgb(source)).crop((*origin, *origin + size))
            image.thumbnail((640, 640))
            name = f'{index:04d}_{Path(sample.img_path or "array").stem}.jpg'
            overlay_parts(pil_to_tensor(image), sample.part_maps).save(Path(show_dir, name), quality=90)

    def postprocess(self, preds: list[DataSample], visualization: None, return_datasamples: bool = False) -> list:
        return preds if return_datasamples else [self._build_summary(sample) for sample in preds]

    def _build_summary(self, sample: DataSample) -> dict:
        keys = ('embedding', 'part_scores', 'part_present', 'part_positions', 'part_maps', 'region')
        summary = dict(img_path=sample.img_path, **{key: np.asarray(sample.get(key)) for key in keys if key in sample})
        if 'pred_label' not in sample:
            return summary
        if 'part_scores' in sample:
            positive_scores = sample.part_scores.clamp(min=0)
            summary['part_shares'] = (positive_scores / positive_scores.sum().clamp(min=1e-12)).numpy()
        label = int(sample.pred_label)
        return summary | dict(
            pred_label=label,
            pred_class=get_class_name(self.model._dataset_meta, label),
            pred_score=float(sample.pred_score[label]),
        )
