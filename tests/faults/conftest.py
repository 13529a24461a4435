import pytest

from mmpartgcd.engine import view_cache


@pytest.fixture(scope='session')
def birds(small_birds):
    return small_birds


@pytest.fixture(autouse=True)
def _use_small_cache_chunks(monkeypatch):
    monkeypatch.setattr(view_cache, '_IMAGES_PER_CHUNK', 16)
