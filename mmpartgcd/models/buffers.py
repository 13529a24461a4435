"""Modules whose buffers change size."""

from typing import Any

from torch import nn


class ResizableBuffers(nn.Module):
    """A module whose own buffers take the shapes that they have in a loaded state dict."""

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any, **kwargs: Any) -> None:
        for name, buffer in self.named_buffers(recurse=False):
            if prefix + name in state_dict:
                setattr(self, name, buffer.new_empty(state_dict[prefix + name].shape))
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)
