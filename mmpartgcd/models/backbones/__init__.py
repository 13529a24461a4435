"""timm models as a frozen trunk and a trainable tail, and prompts for their input."""

from .dual_encoder_vit import DualEncoderViT
from .last_block import LastBlock
from .prompted_vit import PromptedViT
from .prompts import SpatialPrompt
from .siglip import SigLIP
from .timm_features import PartlyFrozenTIMM
from .vgg import VGGFeatures
from .vit import SplitViT
from .vit_keys import ViTKeys

__all__ = [
    'DualEncoderViT',
    'LastBlock',
    'PartlyFrozenTIMM',
    'PromptedViT',
    'SigLIP',
    'SpatialPrompt',
    'SplitViT',
    'VGGFeatures',
    'ViTKeys',
]
