"""The model of the part discovery methods, with or without a classifier."""

from functools import cached_property
from typing import Any

import torch
from mmengine.dist import get_dist_info
from mmpretrain.models import ImageClassifier, TIMMBackbone
from mmpretrain.registry import MODELS as MMPRETRAIN_MODELS
from mmpretrain.structures import DataSample
from torch import Tensor, nn

from ...precision import autocast, upcast_to_float32
from ...registry import MODELS
from ...structures.outputs import DataFlow, Shape
from ...structures.parts import Parts
from ...utils.errors import InputError
from ...utils.seeding import fork_seeded_rng
from ..backbones.timm_features import reshape_token_outputs
from ..builder import build_component
from ..necks import PartNeck, compute_presence, downsample_mask, get_named_outputs, get_neck_output_shapes
from ..normalization import Renormalization, register_normalization, resolve_normalization, set_source_normalization
from ..states import MethodStates
from .objective import Objective, compute_step_losses, connect_losses, merge_loss_configs
from .samples import attach_embeddings, attach_parts, stack_fields

#: The fields of the data samples that a loss may read, if the training pipeline packs them.
_SAMPLE_FIELD_SHAPES: dict[str, Shape] = {'foreground': ('B', 1, 'H', 'W'), 'colours': ('B', 3, 'H', 'W')}


@MODELS.register_module()
class PartClassifier(ImageClassifier):
    """mmpretrain's ``ImageClassifier`` with its neck's part losses, and with ``part_maps`` in its predictions.

    Without a head it only discovers parts, and reads no label. Losses can read the neck's outputs and the samples'
    ``foreground`` and ``colours``. A second pass runs on the samples' ``second_view``, or else on the inputs.

    Args:
        data_preprocessor: As in mmpretrain. ``mean='backbone'`` and ``std='backbone'`` use the backbone's statistics.
        losses: Overrides, by name, of the neck's ``default_losses``. ``None`` disables a loss.
        precision: ``'auto'``, ``'fp32'``, ``'bf16'`` or ``'fp16'``, for the backbone.
        describer: Config of a frozen backbone, whose feature map of the samples' ``original`` is provided as
            ``descriptors`` (B, D, h, w).
        refiner: Config of a module, such as ``DenseCRF``, that maps ``part_logits`` and pixels to the predicted maps.
    """

    def __init__(
        self,
        backbone: dict | nn.Module,
        *args: Any,
        data_preprocessor: dict | nn.Module | None = None,
        losses: dict | None = None,
        precision: str = 'auto',
        describer: dict | None = None,
        refiner: dict | None = None,
        **kwargs: Any,
    ) -> None:
        backbone_module = backbone if isinstance(backbone, nn.Module) else MMPRETRAIN_MODELS.build(backbone)
        preprocessor_cfg = data_preprocessor if isinstance(data_preprocessor, dict) else {}
        if preprocessor_cfg:
            data_preprocessor = resolve_normalization(preprocessor_cfg, backbone_module, 255.0)
        super().__init__(backbone_module, *args, data_preprocessor=data_preprocessor, **kwargs)
        if hasattr(self.backbone, 'input_mean'):
            register_normalization(self, preprocessor_cfg)
        if isinstance(self.backbone, TIMMBackbone) and isinstance(self.neck, PartNeck):
            self.backbone.register_forward_hook(reshape_token_outputs)
        self.precision = precision
        self.describer = describer
        self.refiner = build_component(refiner)
        self._validate_neck()
        self._validate_head_channels()
        loss_configs = merge_loss_configs(getattr(self.neck, 'default_losses', {}), losses or {})
        self.losses = Objective(loss_configs, num_parts=getattr(self.neck, 'num_parts', None))
        self.states = MethodStates()
        self.data_flow = self._declare_outputs()
        connect_losses(self)
        self.backbone.to(memory_format=torch.channels_last)

    def _validate_neck(self) -> None:
        if isinstance(self.neck, nn.Sequential) and any(isinstance(neck, PartNeck) for neck in self.neck):
            raise InputError(
                f'model.neck must be one part neck, got a list of {len(self.neck)} necks. To train that list without '
                "part losses, set model.type='ImageClassifier'."
            )

    def _validate_head_channels(self) -> None:
        expected = getattr(self.neck, 'out_channels', getattr(self.neck, 'in_channels', None))
        actual = getattr(self.head, 'in_channels', None)
        if None not in (expected, actual) and expected != actual:
            raise InputError(
                f"model.head.in_channels={actual} must equal the neck's output channel count. Set it to {expected}."
            )

    def _declare_outputs(self) -> DataFlow:
        data_flow = DataFlow()
        data_flow.declare_outputs('model.neck', get_neck_output_shapes(self.neck))
        data_flow.declare_outputs('the training pipeline', _SAMPLE_FIELD_SHAPES | {'ids': ('B',)})
        if self.with_head:
            data_flow.declare_outputs('the training pipeline', {'labels': ('B',)})
        if self.describer:
            data_flow.declare_outputs('model.describer', {'descriptors': ('B', 'D', 'h', 'w')})
        return data_flow

    def extract_feat(self, inputs: Tensor, stage: str = 'neck') -> Any:
        return self._run_network(inputs)[0] if stage == 'neck' else super().extract_feat(inputs, stage)

    def extract_outputs(self, inputs: Tensor) -> dict[str, Tensor]:
        """Return the neck's outputs for ``inputs`` (B, 3, H, W), keyed by name."""
        return self._run_network(inputs)[1]

    def _run_network(self, inputs: Tensor) -> tuple[Any, dict[str, Tensor]]:
        """Return the neck's output for ``inputs`` as an mmpretrain head's input, and as a dict keyed by name."""
        with autocast(self.precision, inputs.device, gradients=torch.is_grad_enabled()):
            stages = self.backbone(inputs.contiguous(memory_format=torch.channels_last))
        stages = tuple(map(upcast_to_float32, stages))
        if isinstance(self.neck, PartNeck):
            outputs = self.neck.compute_outputs(stages)
            return Parts.from_outputs(outputs), outputs
        head_inputs = self.neck(stages) if self.with_neck else stages
        return head_inputs, get_named_outputs(head_inputs)

    def postprocess_maps(
        self, outputs: dict[str, Tensor], inputs: Tensor, samples: list[DataSample]
    ) -> dict[str, Tensor]:
        """Return ``outputs`` with ``maps`` refined and masked.

        ``refiner``, if set, refines them on the pixels of ``inputs``. The mask is the ``foreground`` field of
        ``samples``, if present.
        """
        fields = stack_fields(samples, ['foreground'], inputs.device)
        if 'maps' not in outputs or not (fields or self.refiner):
            return outputs
        maps = outputs['maps']
        if self.refiner:
            if 'part_logits' not in outputs or outputs['part_logits'].shape[1] == maps.shape[1]:
                raise InputError(
                    "model.refiner requires a neck whose 'part_logits' have a background channel, got model.neck of "
                    f'type {type(self.neck).__name__}. Set model.refiner=None.'
                )
            maps = self.refiner(outputs['part_logits'], self._denormalize_pixels(inputs))
        if fields:
            maps = maps * downsample_mask(fields['foreground'], maps)
        return outputs | {'maps': maps, 'present': compute_presence(maps)}

    @cached_property
    def _descriptor_backbone(self) -> nn.Module:
        """The ``describer`` backbone, built at the first step. It is not a submodule, so checkpoints omit it."""
        with fork_seeded_rng(0):
            backbone = build_component(self.describer)
        if hasattr(backbone, 'input_mean') and hasattr(self.data_preprocessor, 'mean'):
            backbone = nn.Sequential(Renormalization(backbone.input_mean, backbone.input_std), backbone)
            set_source_normalization(backbone, self.data_preprocessor.mean, self.data_preprocessor.std)
        return backbone.eval().to(self.data_preprocessor.device, memory_format=torch.channels_last)

    def _normalize_pixels(self, pixels: Tensor) -> Tensor:
        return self.data_preprocessor({'inputs': pixels}, False)['inputs']

    def _denormalize_pixels(self, inputs: Tensor) -> Tensor:
        mean, std = getattr(self.data_preprocessor, 'mean', 0), getattr(self.data_preprocessor, 'std', 1)
        return (inputs * std + mean).round().clamp(0, 255).byte()

    def _get_view(self, name: str, inputs: Tensor, samples: list[DataSample]) -> Tensor:
        """Return the field ``name`` of ``samples`` as normalized images, or ``inputs`` if the field is absent."""
        fields = stack_fields(samples, [name], inputs.device)
        return self._normalize_pixels(fields[name]) if fields else inputs

    def _collect_batch_fields(self, inputs: Tensor, samples: list[DataSample]) -> dict[str, Tensor]:
        rank, world_size = get_dist_info()
        fields = stack_fields(samples, list(_SAMPLE_FIELD_SHAPES), inputs.device)
        fields['ids'] = torch.arange(len(inputs), device=inputs.device) * world_size + rank
        if self.with_head and all('gt_label' in sample and len(sample.gt_label) == 1 for sample in samples):
            fields['labels'] = torch.cat([sample.gt_label for sample in samples]).to(inputs.device)
        elif names := [name for name, input_names in self.losses.input_names.items() if 'labels' in input_names]:
            raise InputError(
                f'model.losses.{names[0]} requires exactly one gt_label per image. For multi-label data, set '
                f'model.losses.{names[0]}=None.'
            )
        if self.describer:
            original = self._get_view('original', inputs, samples)
            with torch.no_grad(), autocast(self.precision, inputs.device, gradients=False):
                fields['descriptors'] = upcast_to_float32(self._descriptor_backbone(original)[-1])
        return fields

    def loss(self, inputs: Tensor, data_samples: list[DataSample]) -> dict:
        if not (self.with_head or self.losses):
            raise InputError(
                'Training requires a head or a loss, but model.head is None and model.losses is empty. Set '
                'model.head or model.losses, or use mmpartgcd.FitOnlyTrainLoop.'
            )
        head_inputs, outputs = self._run_network(inputs)
        outputs |= self._collect_batch_fields(inputs, data_samples)
        losses = self.head.loss(head_inputs, data_samples) if self.with_head else {}
        if 'loss' in losses:  # the log would show it in place of the total
            losses['loss_classification'] = losses.pop('loss')
        return losses | compute_step_losses(self, self._get_view('second_view', inputs, data_samples), outputs)

    def predict(self, inputs: Tensor, data_samples: list[DataSample] | None = None, **kwargs: Any) -> list[DataSample]:
        head_inputs, outputs = self._run_network(inputs)
        if self.with_head:
            data_samples = self.head.predict(head_inputs, data_samples, **kwargs)
        samples = attach_embeddings(data_samples or [DataSample() for _ in inputs], outputs['features'])
        return attach_parts(samples, self.postprocess_maps(outputs, inputs, samples))
