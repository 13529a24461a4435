"""Writing each test image's prediction and embedding to a file."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dist import gather_object, is_main_process
from mmengine.runner import Runner
from mmpretrain.structures import DataSample

from ...models.algorithms.samples import attach_embeddings, get_class_name
from ...models.necks import get_named_outputs
from ...registry import HOOKS
from ...utils.errors import InputError
from ...utils.files import write_atomically
from ..feature_extraction import unwrap_model
from .base import CheckpointMetainfoHook

_SUFFIXES = ('.npz', '.json')
_JSON_PREFIX = b'[{"img_path": '


@HOOKS.register_module()
class PredictionDumpHook(CheckpointMetainfoHook):
    """Write one record for each test image, in the order of the dataset.

    The fields are ``img_path``, ``embedding`` (D,), ``pred_label``, ``pred_class``, ``pred_score``, ``gt_label`` and
    ``is_labelled``, if the model and the dataset provide them. Only a ``PartDataset``'s main pass is written.

    Args:
        output_path: An ``.npz`` file with one array for each field, or a ``.json`` file with a list of records.
    """

    def __init__(self, output_path: str | Path) -> None:
        super().__init__()
        self.output_path = Path(output_path).expanduser()
        if self.output_path.suffix not in _SUFFIXES:
            raise InputError(f'output_path={output_path} must have one of the suffixes {", ".join(_SUFFIXES)}.')
        if self.output_path.suffix == '.json' and self.output_path.is_file():
            with self.output_path.open('rb') as file:
                if file.read(len(_JSON_PREFIX)) not in (_JSON_PREFIX, b''):
                    raise InputError(f'output_path={output_path} exists and is not a prediction file. Choose another.')
        self._records: dict[int, dict] = {}

    def before_test(self, runner: Runner) -> None:
        self._records = {}
        self._metainfo = runner.test_dataloader.dataset.metainfo
        # An assigner is fitted again to a discovery dataset. Any other prediction is a class of the checkpoint.
        is_refitted = 'num_known' in self._metainfo and getattr(unwrap_model(runner), 'assigner', None) is not None
        self._class_metainfo = self._metainfo if is_refitted else self.checkpoint_metainfo or self._metainfo
        if is_main_process():
            self.output_path.parent.mkdir(parents=True, exist_ok=True)

    @torch.no_grad()
    def after_test_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Sequence | None = None
    ) -> None:
        samples = list(outputs or ())
        if samples and 'embedding' not in samples[0]:  # a stock ImageClassifier
            model = unwrap_model(runner)
            inputs = model.data_preprocessor(data_batch, False)['inputs']
            attach_embeddings(samples, get_named_outputs(model.extract_feat(inputs))['features'])
        for sample in samples:
            if 'sample_idx' not in sample:
                raise InputError(
                    f'Writing predictions requires sample_idx, got the keys {sample.metainfo_keys()}. Add sample_idx '
                    "to PackInputs' meta_keys."
                )
            if sample.get('pass_name') is None:
                self._records[sample.sample_idx] = self._build_record(sample)

    def _build_record(self, sample: DataSample) -> dict:
        record: dict[str, Any] = dict(img_path=str(sample.get('img_path') or ''))
        if 'pred_label' in sample:
            label = int(sample.pred_label)
            class_name = get_class_name(self._class_metainfo, label) or ''
            record.update(pred_label=label, pred_class=class_name, pred_score=float(sample.pred_score[label]))
        if 'gt_label' in sample and len(sample.gt_label) == 1:
            record['gt_label'] = int(sample.gt_label)
        if 'num_known' in self._metainfo:
            record['is_labelled'] = bool(sample.label >= 0)
        return record | dict(embedding=sample.embedding.float().numpy())

    def after_test_epoch(self, runner: Runner, metrics: dict | None = None) -> None:
        shards = gather_object(self._records)
        if not is_main_process():
            return
        # Distributed samplers pad their shards with repeated indices.
        records_by_index = {index: record for shard in shards or () for index, record in shard.items()}
        records = [records_by_index[index] for index in sorted(records_by_index)]
        with write_atomically(self.output_path) as file:
            if self.output_path.suffix == '.json':
                file.write(json.dumps(records, default=np.ndarray.tolist).encode() + b'\n')
            else:
                names = [name for name in records[0] if all(name in record for record in records)]
                columns: dict[str, Any] = {name: np.array([record[name] for record in records]) for name in names}
                np.savez(file, **columns)
        runner.logger.info(f'Saved {len(records)} predictions to {self.output_path}')
