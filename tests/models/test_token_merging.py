"""Token merging in the frozen blocks."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from timm.models.vision_transformer import Block

from mmpartgcd.models.backbones import DualEncoderViT, SplitViT
from mmpartgcd.models.backbones.timm_vit import get_block_layers
from mmpartgcd.utils.errors import InputError
from mmpartgcd.utils.token_merging import run_blocks, select_merge_targets
from tests.support import TINY_VIT, close


@given(st.integers(0, 10**6), st.integers(0, 3), st.integers(1, 11), st.booleans())
def test_every_target_is_used_and_prefix_tokens_are_not_merged(seed, prefix_count, merged_count, is_constant):
    torch.manual_seed(seed)
    create = torch.ones if is_constant else torch.rand
    keys, importance = create(2, prefix_count + 12, 8), create(2, prefix_count + 12)
    for targets in select_merge_targets(keys, importance, merged_count, prefix_count):
        assert targets[:prefix_count].tolist() == list(range(prefix_count))
        assert targets[prefix_count:].unique().tolist() == list(range(prefix_count, prefix_count + 12 - merged_count))


@torch.no_grad()
def test_merging_duplicate_tokens_does_not_change_the_output():
    blocks = torch.nn.Sequential(*(Block(16, 2, init_values=0.5) for _ in range(3)))
    tokens = torch.randn(2, 13, 16)[:, [*range(13), 1, 1, 1, 2, 3, 4, 5, 6]]
    token_counts = []
    for block in blocks:
        block.mlp.register_forward_pre_hook(lambda _, inputs: token_counts.append(inputs[0].shape[1]))
    close(run_blocks([get_block_layers(block) for block in blocks], tokens, 1, 3), blocks(tokens), 1e-4)
    assert token_counts[:3] == [19, 17, 15]


def test_merged_features_are_independent_of_the_batch_and_have_a_separate_cache():
    describer = dict(type='mmpartgcd.SigLIP', patch_size=8, embed_dim=36, depth=2, num_heads=3)
    plain, merging = (DualEncoderViT(describer=describer, merge_blocks=count, **TINY_VIT) for count in (0, 7))
    merging.load_state_dict(plain.state_dict())
    assert merging.compute_trunk_digest() != plain.compute_trunk_digest()
    images = torch.randn(3, 3, 32, 32)
    plain.precision = merging.precision = 'fp32'
    rows = merging.encode_for_cache(images)
    assert rows.shape[1:] == plain.get_cache_entry_shape((32, 32))
    assert not torch.equal(merging.describer(images), plain.describer(images))
    close(merging.encode_for_cache(images[1:2]), rows[1:2], 1e-4)


def test_merge_blocks_is_validated_and_ignored_for_other_block_types():
    with pytest.raises(InputError, match='merge_blocks=10'):
        SplitViT(**TINY_VIT, merge_blocks=10)
    assert SplitViT(**TINY_VIT, merge_blocks=7, qk_norm=True).merge_blocks == 0
