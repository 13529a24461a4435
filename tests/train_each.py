"""Run under torchrun: train each of the given config files, to avoid starting processes for each."""

import atexit
import os
import sys
from pathlib import Path

from mmpartgcd.apis import load_config, train


@atexit.register  # the first to be registered runs last
def assert_gloo_threads_exited():
    """Assert that no gloo thread is running: at interpreter shutdown, one intermittently aborts the process."""
    if any('gloo' in name.read_text() for name in Path('/proc/self/task').glob('*/comm')):
        print("gloo's threads outlive the run", file=sys.stderr, flush=True)
        os._exit(1)


for path in sys.argv[1:]:
    train(load_config(path, options={'launcher': 'pytorch'}))
