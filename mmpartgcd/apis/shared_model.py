"""Shared models: safetensors files with a config and the tensors that differ from the public backbone's."""

import contextlib
import math
from pathlib import Path
from typing import NamedTuple

import huggingface_hub
import safetensors.torch
import torch
from mmengine.config import Config
from mmengine.model import BaseModel
from mmpretrain import get_model
from torch import Tensor

from ..engine.hooks.checkpoint import validate_state_dict
from ..models.backbones.weights import format_error
from ..utils.errors import InputError
from ..utils.migrations import CHECKPOINT_FORMAT, migrate_checkpoint, migrate_config
from ..utils.seeding import fork_seeded_rng
from .config import apply_overrides
from .shared_config import decode_json, encode_json, extract_shared_config, validate_shared_config

SHARED_MODEL_SUFFIX = '.safetensors'
_HUB_SCHEME = 'hf://'
_DEFAULT_HUB_FILENAME = 'model.safetensors'
_METADATA_KEY = 'mmpartgcd'
_METAINFO_KEYS = ('classes', 'num_known', 'split_digest')
#: A seed that no run is expected to use, so that randomly initialized tensors never pass for public ones.
_REFERENCE_SEED = 0x5AFE7E25
#: Resampled position embeddings differ in their last bits between machines, which rules out a hash.
_NORM_TOLERANCE = 1e-5


class SharedHeader(NamedTuple):
    """The JSON document in a shared model's safetensors metadata."""

    #: The version of the tensor names, as in checkpoints.
    format_version: int
    config: dict
    metainfo: dict
    #: The training run's seed.
    seed: int
    #: The L2 norm of each omitted tensor, which identifies the public weights.
    omitted_norms: dict[str, float]


def is_shared_model(source: object) -> bool:
    """Return whether ``source`` is an ``hf://`` URI or the path of a safetensors file."""
    return isinstance(source, str | Path) and (
        str(source).startswith(_HUB_SCHEME) or str(source).endswith(SHARED_MODEL_SUFFIX)
    )


def has_shared_header(path: Path) -> bool:
    """Return whether the file ``path`` was written by :func:`serialize_shared_model`."""
    with contextlib.suppress(safetensors.SafetensorError), safetensors.safe_open(path, 'pt') as file:
        return _METADATA_KEY in (file.metadata() or {})
    return False


def serialize_shared_model(model: BaseModel) -> bytes:
    """Serialize ``model``, a result of ``load_model``, to the bytes of a safetensors file.

    The pretrained backbone is loaded in order to omit the tensors that equal its own.
    """
    config = decode_json(encode_json(extract_shared_config(model._config)))
    validate_shared_config(config)
    reference = _build_reference_model(Config(config)).state_dict()
    trained = {name: tensor.cpu() for name, tensor in model.state_dict().items() if name in reference}
    omitted_norms = {
        name: _compute_norm(tensor)
        for name, tensor in trained.items()
        if name.startswith('backbone.') and torch.equal(tensor, reference[name])
    }
    tensors = {
        name: tensor.clone(memory_format=torch.contiguous_format)  # safetensors rejects shared or strided storage
        for name, tensor in trained.items()
        if name not in omitted_norms
    }
    metainfo = {key: model._dataset_meta[key] for key in _METAINFO_KEYS if key in model._dataset_meta}
    header = SharedHeader(CHECKPOINT_FORMAT, config, metainfo, model._seed, omitted_norms)
    return safetensors.torch.save(tensors, {'format': 'pt', _METADATA_KEY: encode_json(header._asdict())})


def load_shared_model(source: str | Path, options: dict | None = None) -> BaseModel:
    """Build the shared model at ``source``, a path or ``hf://OWNER/NAME[@REVISION][/FILE]``, on the CPU.

    Args:
        options: Config overrides by dotted key. They are trusted input, so the allowlists do not apply.
    """
    header, tensors = _read_shared_file(_resolve_source(source))
    try:
        config = migrate_config(header.config)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f'{source} has a malformed config ({format_error(error)}).') from error
    validate_shared_config(config)
    cfg = Config(config)
    apply_overrides(cfg, options or {})
    try:
        model = _build_reference_model(cfg)
    except (AssertionError, AttributeError, KeyError, TypeError) as error:
        raise InputError(f'Cannot build the model in {source} ({format_error(error)}).') from error

    # The migration renames the omitted tensors too, and supplies the buffers that an earlier format lacks.
    checkpoint: dict = dict(meta={'mmpartgcd_format': header.format_version}, state_dict=header.omitted_norms | tensors)
    migrate_checkpoint(checkpoint, model)
    state_dict, reference = checkpoint['state_dict'], model.state_dict()
    for name, norm in state_dict.items():
        if isinstance(norm, Tensor):
            continue
        if name not in reference or not math.isclose(_compute_norm(reference[name]), norm, rel_tol=_NORM_TOLERANCE):
            raise InputError(
                f'{source} was trained on other backbone weights than the loaded backbone weights: {name} differs or '
                f'is missing, expected a tensor with norm {norm}. Check model.backbone.pretrained, or use a file that '
                'includes the backbone.'
            )
        state_dict[name] = reference[name]
    validate_state_dict(model, checkpoint)
    model.load_state_dict(state_dict)
    model._dataset_meta, model._seed = header.metainfo, header.seed
    return model


def expand_shared_model(source: str | Path, options: dict | None = None) -> tuple[dict, dict]:
    """Return the model config of the shared model ``source``, and a Runner checkpoint with all its tensors.

    ``options`` are config overrides by dotted key.
    """
    model = load_shared_model(source, options)
    meta = dict(mmpartgcd_format=CHECKPOINT_FORMAT, dataset_meta=model._dataset_meta, seed=model._seed)
    return model._config.model, dict(meta=meta, state_dict=model.state_dict())


def _build_reference_model(cfg: Config) -> BaseModel:
    """Build the model of ``cfg`` with its pretrained backbone."""
    cfg = cfg.copy()
    cfg.test_dataloader = dict(dataset=dict(cfg.test_dataloader.dataset, type='BaseDataset'))  # get_model reads it
    with fork_seeded_rng(_REFERENCE_SEED):
        return get_model(cfg)


def _compute_norm(tensor: Tensor) -> float:
    return float(tensor.double().norm())


def _resolve_source(source: str | Path) -> Path:
    """Return the local path of ``source``, downloading a repository's file into the hub cache."""
    if not str(source).startswith(_HUB_SCHEME):
        return Path(source).expanduser()
    try:
        uri = huggingface_hub.parse_hf_uri(str(source))
        filename = uri.path_in_repo or _DEFAULT_HUB_FILENAME
        return Path(huggingface_hub.hf_hub_download(uri.id, filename, repo_type=uri.type, revision=uri.revision))
    except Exception as error:  # invalid URIs, HTTP errors and cache misses share no exception type
        raise InputError(
            f'Cannot download {source} ({format_error(error)}). Expected hf://OWNER/NAME[@REVISION][/FILE]; a '
            'private repository requires HF_TOKEN.'
        ) from error


def _read_shared_file(path: Path) -> tuple[SharedHeader, dict[str, Tensor]]:
    if not path.is_file():
        raise InputError(f'There is no shared model at {path}. Expected a {SHARED_MODEL_SUFFIX} file or an hf:// URI.')
    try:
        with safetensors.safe_open(path, 'pt') as file:
            entries = decode_json((file.metadata() or {})[_METADATA_KEY])
        if entries['format_version'] > CHECKPOINT_FORMAT:
            raise InputError(
                f'{path} was written by a newer mmpartgcd: format_version={entries["format_version"]}, expected at '
                f'most {CHECKPOINT_FORMAT}. Upgrade the package.'
            )
        header = SharedHeader(**entries)
        header = header._replace(
            metainfo=dict(header.metainfo),
            seed=int(header.seed),
            omitted_norms={name: float(norm) for name, norm in dict(header.omitted_norms).items()},
        )
        return header, safetensors.torch.load_file(path)
    except InputError:
        raise
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f'{path} is damaged, or was not written by mmpartgcd export-model ({format_error(error)}).'
        ) from error
