"""The shared-memory cache of decoded images."""

import pickle

import pytest
import torch
from torch.utils.data import DataLoader

from mmpartgcd.apis.runner_builder import build_runner
from mmpartgcd.datasets import SeededIndex
from mmpartgcd.datasets.pixel_cache import PixelCache
from tests.support import close, tiny


def test_cached_views_equal_uncached_views_and_are_shared_between_processes(birds, monkeypatch):
    dataset = build_runner(tiny('simgcd/simgcd_cub.py', birds, 'work')).train_dataloader.dataset
    keys = [SeededIndex(index, index + 1) for index in range(5)]
    expected = [dataset.run_pipeline(key)['inputs'] for key in keys]
    close([sample['inputs'] for sample in DataLoader(dataset, None, sampler=keys, num_workers=1)], expected, 0)
    monkeypatch.setattr(dataset, 'load_resized_image', None)
    for key in keys:  # modifying a view in place must not affect the cache
        for view in dataset[key]['inputs']:
            view.zero_()
    close([dataset[key]['inputs'] for key in keys], expected, 0)


@pytest.mark.parametrize(('index', 'width', 'expected_load_count'), [(0, 8, 1), (0, 9, 2), (2, 8, 2)])
def test_uncacheable_images_are_reloaded(index, width, expected_load_count):
    cache = pickle.loads(pickle.dumps(PixelCache(max_bytes=250, short_side=4, num_images=9)))
    image, loaded_indices = torch.randint(256, (3, 4, width)).byte(), []

    def load_image(index):
        loaded_indices.append(index)
        return image

    for _ in range(2):
        close(cache.get_or_load(index, load_image), image, 0)
    assert loaded_indices == [index] * expected_load_count
