"""Patches that make the dependencies import and start with current libraries."""

import importlib.util
import warnings
from types import SimpleNamespace

import huggingface_hub.constants
import mmengine.utils.dl_utils.misc
import mmpretrain.utils.dependency

# mmcv-lite warns that it lacks a compiled operator, which neither mmpretrain nor this package uses.
warnings.filterwarnings('ignore', 'Fail to import ``MultiScaleDeformableAttention``', module='mmcv')

# With transformers 5 and pycocotools installed, mmpretrain.models fails while importing BLIP.
if importlib.util.find_spec('transformers') and mmpretrain.utils.dependency.satisfy_requirement('transformers>=5'):
    mmpretrain.utils.dependency.WITH_MULTIMODAL = False

# Every Runner searches for mmcv's operators with `pkgutil.find_loader`, which Python 3.14 removed.
mmengine.utils.dl_utils.misc.pkgutil = SimpleNamespace(find_loader=importlib.util.find_spec)  # type: ignore[assignment]

# The hub's HTTP client overflows on a timeout above 24 days, but only when its first address is slow to connect.
huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT = min(huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT, 86_400)
