"""The cache key of values that are derived from a tensor."""

from torch import Tensor


def get_tensor_version(tensor: Tensor) -> tuple[int, int]:
    """Return a key that changes when ``tensor`` is moved, or modified in place other than through ``.data``.

    An inference tensor has no version counter, so its key covers only its address.
    """
    return tensor.data_ptr(), 0 if tensor.is_inference() else tensor._version
