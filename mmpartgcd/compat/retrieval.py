"""A patch for mmpretrain's retrieval metrics. Only the models import it, because those metrics are slow to import."""

from types import SimpleNamespace

import mmpretrain.evaluation.metrics.retrieval
import numpy as np

# They call `np.in1d`, which NumPy has removed.
mmpretrain.evaluation.metrics.retrieval.np = SimpleNamespace(**vars(np) | dict(in1d=np.isin))
