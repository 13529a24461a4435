"""Refinement of part maps with a fully connected CRF (Krähenbühl and Koltun, NeurIPS 2011)."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...registry import MODELS
from ...utils.errors import InputError
from .parts import compute_hard_part_maps


@MODELS.register_module()
class DenseCRF(nn.Module):
    """A fully connected CRF over the pixels, with the settings of Amir et al. It runs on the CPU.

    Args:
        smoothness: The spatial standard deviation in pixels, and the weight, of the Gaussian kernel.
        appearance: The spatial and color standard deviations, and the weight, of the bilateral kernel.
        iterations: The number of mean-field iterations.
    """

    def __init__(
        self,
        smoothness: tuple[float, float] = (3, 50),
        appearance: tuple[float, float, float] = (5, 13, 15),
        iterations: int = 10,
    ) -> None:
        super().__init__()
        try:
            from pydensecrf.densecrf import DenseCRF2D
        except ImportError as error:
            raise InputError(
                "DenseCRF requires pydensecrf. Run pip install 'mmpartgcd[crf]', or set model.refiner=None."
            ) from error
        self.crf_class = DenseCRF2D
        self.smoothness, self.appearance, self.iterations = smoothness, appearance, iterations

    def forward(self, part_logits: Tensor, pixels: Tensor) -> Tensor:
        """Map ``part_logits`` (B, T + 1, h, w) and ``uint8`` ``pixels`` (B, 3, H, W) to maps (B, T, H, W)."""
        energies = F.interpolate(-part_logits.detach().float(), pixels.shape[2:])
        marginals = [
            self._infer_marginals(*pair) for pair in zip(energies.cpu().numpy(), pixels.cpu().numpy(), strict=True)
        ]
        return compute_hard_part_maps(torch.from_numpy(np.stack(marginals)).to(part_logits))

    def _infer_marginals(self, energies: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        label_count, height, width = energies.shape
        crf = self.crf_class(width, height, label_count)
        crf.setUnaryEnergy(np.ascontiguousarray(energies.reshape(label_count, -1)))
        crf.addPairwiseGaussian(*self.smoothness)
        spatial_std, color_std, weight = self.appearance
        crf.addPairwiseBilateral(spatial_std, color_std, np.ascontiguousarray(pixels.transpose(1, 2, 0)), weight)
        return np.array(crf.inference(self.iterations)).reshape(energies.shape)
