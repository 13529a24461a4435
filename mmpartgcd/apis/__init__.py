"""Python API of the ``mmpartgcd`` commands."""

from .. import compat  # noqa: F401
from ..discover.commands import add, discover, export, predict, recut
from . import model_hub  # noqa: F401
from .config import load_config
from .convert import convert_checkpoint
from .inferencer import PartInferencer
from .model_export import export_model
from .model_loading import load_model
from .prepare import prepare_data
from .training import evaluate, train

__all__ = [
    'PartInferencer',
    'add',
    'convert_checkpoint',
    'discover',
    'evaluate',
    'export',
    'export_model',
    'load_config',
    'load_model',
    'predict',
    'prepare_data',
    'recut',
    'train',
]
