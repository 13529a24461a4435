"""Conversion of the reference implementations' state dicts to this package's keys."""

import torch
import torch.nn.functional as F


def convert_head_state(arrays, prefix, last_layer):
    state = {key.removeprefix(prefix): value for key, value in arrays.items() if key.startswith(f'{prefix}mlp')}
    return state | {f'{last_layer}.weight': arrays[f'{prefix}last_layer.weight_v']}


def convert_prompt_state(arrays, prefix):
    up, down, left, right = (arrays[f'{prefix}pad_{side}'][0] for side in ('up', 'down', 'left', 'right'))
    middle = torch.cat([F.pad(left, (0, up.shape[2] - 2 * left.shape[2])), right], dim=2)
    return {'ring': arrays[f'{prefix}patch'][0], 'frame': torch.cat([up, middle, down], dim=1)}
