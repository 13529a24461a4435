"""Validation of the config keys that MMEngine's Runner would ignore if they were mistyped."""

import difflib
import re
from pathlib import Path

from mmengine.config import Config

from ..utils.config_keys import validate_keys
from ..utils.errors import InputError
from .dataloader_config import DATALOADER_NAMES

#: The top-level keys that the Runner, mmpretrain's tools or this package read.
TOP_LEVEL_KEYS = {
    *DATALOADER_NAMES,
    *('train_cfg', 'val_cfg', 'test_cfg', 'val_evaluator', 'test_evaluator', 'first_stage', 'split_global_batch'),
    *('model', 'data_preprocessor', 'model_wrapper_cfg', 'find_unused_parameters', 'sync_bn', 'compile'),
    *('optim_wrapper', 'param_scheduler', 'auto_scale_lr', 'activation_checkpointing', 'efficient_conv_bn_eval'),
    *('default_hooks', 'custom_hooks', 'custom_imports', 'default_scope', 'env_cfg', 'launcher', 'randomness'),
    *('work_dir', 'load_from', 'resume', 'experiment_name', 'log_level', 'log_processor', 'visualizer'),
    *('runner_type', 'tta_model', 'tta_pipeline'),
}
#: The keys of the sections that the Runner reads with ``get``.
_SECTION_KEYS = {
    'auto_scale_lr': ('enable', 'base_batch_size', 'rule'),
    'env_cfg': ('cudnn_benchmark', 'mp_cfg', 'dist_cfg', 'resource_limit'),
}
_ASSIGNMENT_PATTERN = re.compile(r'^(\w+) *=(?!=)', re.MULTILINE)


def validate_runner_keys(cfg: Config) -> None:
    """Raise ``InputError`` if ``cfg`` has an unused key at the top level, in ``first_stage`` or in a Runner section."""
    unused_names = _find_unused_variables(cfg)
    for key in sorted(set(cfg) - TOP_LEVEL_KEYS):
        # An inherited name is usually a variable of its file, so only a near match is taken for a misspelled key.
        matches = difflib.get_close_matches(key, TOP_LEVEL_KEYS, n=1, cutoff=0.7 if key in unused_names else 0.9)
        if not key.startswith('_') and (matches or key in unused_names):
            hint = f'Did you mean {matches[0]!r}?' if matches else 'Set the value in the section that uses it.'
            raise InputError(
                f'The config defines {key!r}, which nothing reads. {hint} If {key} is a variable, rename it to _{key}.'
            )

    first_stage = cfg.get('first_stage') or {}
    validate_keys(first_stage, TOP_LEVEL_KEYS, 'first_stage')
    for prefix, stage in (('', cfg), ('first_stage.', first_stage)):
        for section, valid_keys in _SECTION_KEYS.items():
            validate_keys(stage.get(section) or {}, valid_keys, prefix + section)


def _find_unused_variables(cfg: Config) -> set[str]:
    """Return the variable names that the file ``cfg.filename`` assigns and never references.

    Two kinds of file are not checked. One without bases, such as the config saved beside a checkpoint, holds the
    variables of all its former bases. And some of mmpretrain's configs for its own models have unused variables.
    """
    if cfg.filename is None or not Path(cfg.filename).is_file() or 'mmpartgcd.' not in str(cfg.get('model')):
        return set()
    source = Path(cfg.filename).read_text(encoding='utf-8')
    names = set(_ASSIGNMENT_PATTERN.findall(source))
    if '_base_' not in names:
        return set()
    return {name for name in names if len(re.findall(rf'\b{name}\b', source)) == 1}
