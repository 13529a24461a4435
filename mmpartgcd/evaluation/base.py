"""The base class of per-image metrics."""

from collections.abc import Sequence
from typing import Any

from mmengine.dist import all_gather_object
from mmengine.evaluator import BaseMetric

from ..utils.errors import InputError


class ImageMetric(BaseMetric):
    """A metric over one result per image, deduplicated by dataset index and computed over all ranks.

    On a held-out ``DiscoveryDataset`` the prefix has the suffix ``_test``, which distinguishes inductive from
    transductive results.

    Args:
        on: The name of the ``PartDataset`` pass to evaluate. By default, the main pass.
    """

    #: The fields that every sample must have, each with the instruction to report if it is missing.
    required_fields: dict[str, str] = {}

    def __init__(self, on: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        #: ``compute_metrics`` receives one list of results for each of these passes.
        self.pass_names = [on]

    def process_sample(self, sample: dict) -> Any:
        """Return the result for ``sample``, or ``None`` to exclude it from the metric."""
        raise NotImplementedError

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            if sample.get('pass_name') not in self.pass_names:
                continue
            if missing_fields := [key for key in ('sample_idx', *self.required_fields) if key not in sample]:
                instruction = self.required_fields.get(missing_fields[0], "Add it to PackInputs' meta_keys.")
                raise InputError(
                    f'{type(self).__name__} requires {missing_fields[0]} in every sample, got the keys '
                    f'{list(sample)}. {instruction}'
                )
            self.results.append((sample['sample_idx'], sample.get('pass_name'), self.process_sample(sample)))

    def evaluate(self, size: int) -> dict:
        # Distributed samplers pad their shards with repeated indices.
        rows_by_index = {row[0]: row for shard in all_gather_object(self.results) for row in shard}
        self.results.clear()
        rows = [rows_by_index[index] for index in sorted(rows_by_index)]
        results_by_pass = []
        for pass_name in self.pass_names:
            results = [result for _, name, result in rows if name == pass_name and result is not None]
            if not results and pass_name:
                raise InputError(
                    f'{type(self).__name__} received no samples of the pass {pass_name!r}. Add {pass_name!r} to the '
                    "dataset's more_passes."
                )
            if not results:
                raise InputError(
                    f'{type(self).__name__} requires at least 1 sample to score, got 0 of size={size}. Evaluate more '
                    'images.'
                )
            results_by_pass.append(results)
        prefix = f'{self.prefix}_test' if (self.dataset_meta or {}).get('held_out') else self.prefix
        return {f'{prefix}/{name}': value for name, value in self.compute_metrics(*results_by_pass).items()}
