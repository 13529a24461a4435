"""A ViT with PromptCAL's deep prompts (Zhang et al., CVPR 2023)."""

from typing import Any, cast

import torch
from torch import Tensor, nn

from ...registry import MODELS
from ...structures import ModelInputs
from ...utils.errors import InputError
from .last_block import LastBlock
from .plain_last_block import PlainLastBlock
from .timm_vit import is_plain_vit
from .vit import SplitViT


@MODELS.register_module()
class PromptedViT(SplitViT):
    """A :class:`SplitViT` with learned prompt tokens in each of its last blocks. The trunk ends before those blocks.

    It also provides ``prompt_features`` (B, C): the mean output of the last block's first ``num_output_prompts``.

    Args:
        model_name: The timm name of a ViT with a class token and standard blocks.
        num_prompts: The number of prompt tokens per block.
        num_output_prompts: The number of prompts that ``prompt_features`` averages.
        num_prompted_blocks: The number of final blocks with prompts. By default, all.
        kwargs: As for :class:`SplitViT`.
    """

    output_shapes = {'prompt_features': ('B', 'C')}

    def __init__(
        self,
        model_name: str,
        num_prompts: int = 5,
        num_output_prompts: int = 2,
        num_prompted_blocks: int | None = None,
        precision: str = 'auto',
        **kwargs: Any,
    ) -> None:
        super().__init__(model_name, precision=precision, **kwargs)
        if not is_plain_vit(self.vit):
            raise InputError(
                f'PromptedViT requires a class token and standard blocks, which model_name={model_name!r} lacks. '
                'Use a model such as DINO, DINOv2 or CLIP.'
            )
        depth = len(self.vit.blocks)
        block_count, tail_blocks = num_prompted_blocks or depth, depth - self.trunk_depth
        if not tail_blocks <= block_count <= depth:
            raise InputError(f'num_prompted_blocks={block_count} must be in [tail_blocks={tail_blocks}, {depth}].')
        if not 1 <= num_output_prompts <= num_prompts:
            raise InputError(f'num_output_prompts={num_output_prompts} must be in [1, num_prompts={num_prompts}].')
        self.trunk_depth = depth - block_count
        self.num_output_prompts = num_output_prompts
        self.prompts = nn.Parameter(0.02 * torch.randn(block_count, num_prompts, self.out_channels))

    @property
    def is_last_block_input_frozen(self) -> bool:
        return False

    def run_intermediate_blocks(self, tokens: Tensor, grid: tuple[int, int]) -> Tensor:
        for index, prompts in enumerate(self.prompts):
            if index:
                tokens = self.vit.blocks[self.trunk_depth + index - 1](tokens)
            prompts_end = 1 + len(prompts) if index else 1  # the previous block's prompts are replaced
            tokens = torch.cat([tokens[:, :1], prompts.expand(tokens.shape[0], -1, -1), tokens[:, prompts_end:]], dim=1)
        return tokens

    def forward(self, inputs: ModelInputs) -> tuple[LastBlock]:
        block = cast(PlainLastBlock, super().forward(inputs)[0])
        prompt_outputs = [block.compute_token(1 + index) for index in range(self.num_output_prompts)]
        block.aux_outputs['prompt_features'] = torch.stack(prompt_outputs).mean(dim=0)
        return (block,)
