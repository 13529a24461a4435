"""The frozen backbone and neck that encode thumbnails as features, part vectors and part maps."""

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from .. import compat
from ..models import CategoryDiscoverer
from ..utils.errors import InputError
from ..utils.files import write_atomically
from ..utils.migrations import migrate_checkpoint
from .encoder_inputs import load_views, split_batches
from .model_file import read_model_file
from .records import FORMAT_VERSION, EncodedImages

#: The number of images from which the neck's part queries are initialized.
_INIT_IMAGE_COUNT = 64


class _SkipRandomInit(TorchFunctionMode):
    """Skip random weight initialization, which saves about 1 s when a state dict replaces all weights."""

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        kwargs = kwargs or {}
        if func in (torch.nn.init.kaiming_uniform_, Tensor.uniform_, Tensor.erfinv_):
            return args[0] if args else kwargs['tensor']
        return func(*args, **kwargs)


class Encoder:
    """A registered backbone and part neck in evaluation mode.

    Args:
        model_config: The arguments of ``CategoryDiscoverer``: ``backbone``, ``neck`` and ``precision``.
        view_count: The number of views per image, as in ``load_views``.
        state_dict: Saved weights, in place of the pretrained ones.
    """

    def __init__(self, model_config: dict, view_count: int = 1, state_dict: dict[str, Tensor] | None = None) -> None:
        self.model_config = model_config
        self.view_count = view_count
        if state_dict is not None:
            model_config = model_config | {'backbone': model_config['backbone'] | {'pretrained': False}}
        initialization = contextlib.nullcontext() if state_dict is None else _SkipRandomInit()
        with torch.random.fork_rng(devices=[]), initialization:
            torch.default_generator.manual_seed(0)
            try:
                self.model = CategoryDiscoverer(num_classes=1, **model_config)
            except TypeError as error:
                raise InputError(
                    f'The model config with the keys {list(model_config)} is invalid: {error}. Check --cfg-options.'
                ) from error
        if state_dict is not None:
            migrate_checkpoint(state_dict, self.model)
            self.model.load_state_dict(state_dict)
        self.model.to(compat.select_device()).eval()

    @classmethod
    def load(cls, path: Path) -> Self:
        saved = read_model_file(path)
        state_dict = {key: value for key, value in saved['state_dict'].items() if not key.startswith('assigner.')}
        return cls(saved['model_config'], saved['view_count'], state_dict)

    def save(self, path: Path) -> None:
        saved = {
            'discovery_format': FORMAT_VERSION,
            'model_config': self.model_config,
            'view_count': self.view_count,
            'state_dict': {key: value.cpu() for key, value in self.model.state_dict().items()},
        }
        with write_atomically(path) as file:
            torch.save(saved, file)

    @torch.no_grad()
    def init_neck(self, paths: Sequence[Path]) -> dict[Path, tuple]:
        """Initialize the part queries from the first ``paths``.

        Returns:
            The backbone's output by the first path of each batch, which :meth:`encode_images` can reuse.
        """
        stages = {batch[0]: self._run_backbone(batch) for batch in split_batches(paths[:_INIT_IMAGE_COUNT])}
        self.model.neck.init_from_data(stages.values())
        return stages

    @torch.no_grad()
    def encode_images(self, paths: Sequence[Path], stages: tuple | None = None) -> EncodedImages:
        """Encode the thumbnails at ``paths`` as one batch, reusing the backbone's output ``stages`` if it is given."""
        outputs = self.model.neck(stages or self._run_backbone(paths))
        view_features = F.normalize(outputs.features.float(), dim=1).unflatten(0, (self.view_count, -1))
        features = F.normalize(view_features.mean(dim=0), dim=1)
        tensors = (features, outputs.parts[: len(paths)], outputs.maps[: len(paths)])
        return EncodedImages(*(tensor.float().cpu().numpy().astype(np.float16) for tensor in tensors))

    def _run_backbone(self, paths: Sequence[Path]) -> tuple:
        views = load_views(paths, self.model.backbone.img_size, self.view_count)
        return self.model.backbone(self.model.data_preprocessor({'inputs': views})['inputs'])
