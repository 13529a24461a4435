"""The model of every category discovery method."""

from collections.abc import Callable
from typing import Any

import torch
from mmengine.model import BaseModel
from mmpretrain.structures import DataSample
from torch import Tensor, nn

from ...precision import autocast, upcast_to_float32
from ...registry import MODELS
from ...structures.batch import ModelInputs
from ...structures.outputs import DataFlow, Shape, add_prefix
from ...utils.errors import InputError
from ..builder import build_component
from ..heads import ProjectionHead
from ..necks import compute_neck_outputs, get_neck_output_shapes
from ..normalization import register_normalization, resolve_normalization
from ..preprocessor import complete_preprocessor_config
from ..states import AlternatingPhase, EMATeacher, MethodStates
from .centering import Centering
from .objective import Objective, compute_step_losses, connect_losses, merge_loss_configs, reads_only_inner_products
from .samples import attach_embeddings, attach_parts


@MODELS.register_module()
class CategoryDiscoverer(BaseModel):
    """Backbone, neck, heads, states, losses and assigner. A method is a config of this class.

    The backbone, neck, heads and states declare their outputs in ``output_shapes``, and the batch adds ``ids`` (B,)
    and the visible ``labels`` (B,). The constructor rejects a name that two components provide, and a name that a
    loss, state, head or assigner reads and none provides. ``data_flow`` lists the result.

    Args:
        num_classes: The number of known and novel classes.
        backbone, neck, head: Component configs.
        losses: Loss configs by name. ``None`` disables an inherited loss.
        assigner: Config of the module that maps features to categories. By default, the argmax of ``logits``.
        prompt: Config of a learned transform of the images, applied before the backbone.
        precision: ``'auto'``, ``'fp32'``, ``'bf16'``, ``'fp16'`` or ``'int8'``, for the backbone and the heads.
        data_preprocessor: By default, a ``ViewPreprocessor`` with the backbone's ``mean`` and ``std``.
        num_known: The number of known classes, for components that take it. ``None`` in a config is set from the data.
        more_heads: Head configs by name. Each maps ``<name>_features`` to outputs prefixed with ``<name>_``.
        teacher_momentum: Add an ``EMATeacher`` with this momentum, which provides each output as ``teacher_*``.
        states: ``MethodState`` configs by name. ``None`` disables an inherited state.
    """

    def __init__(
        self,
        num_classes: int,
        backbone: dict,
        neck: dict,
        head: dict | None = None,
        losses: dict[str, dict | None] | None = None,
        assigner: dict | None = None,
        prompt: dict | None = None,
        precision: str = 'auto',
        data_preprocessor: dict | None = None,
        init_cfg: dict | None = None,
        num_known: int | None = None,
        more_heads: dict[str, dict] | None = None,
        teacher_momentum: float | None = None,
        states: dict[str, dict | None] | None = None,
    ) -> None:
        backbone_module = build_component(backbone, precision=precision)
        preprocessor_cfg = complete_preprocessor_config(data_preprocessor, backbone_module)
        super().__init__(build_component(resolve_normalization(preprocessor_cfg, backbone_module, 1.0)), init_cfg)
        if not isinstance(num_classes, int) or num_classes < 1:
            raise InputError(
                f'model.num_classes must be the number of known and novel classes, at least 1, got {num_classes!r}.'
            )
        self.num_classes = num_classes
        self.precision = precision
        self.backbone = backbone_module
        register_normalization(self, preprocessor_cfg)
        sizes = dict(in_channels=self.backbone.out_channels, num_classes=num_classes, num_known=num_known)
        self.neck = build_component(neck, **sizes)
        self.centring = Centering()
        self.head = build_component(head, **sizes)
        self.more_heads = nn.ModuleDict(
            {name: build_component(cfg, **sizes) for name, cfg in (more_heads or {}).items() if cfg is not None}
        )
        embedding_channels = getattr(self.head, 'out_channels', None)
        self.losses = Objective(merge_loss_configs({}, losses or {}), **sizes, embedding_channels=embedding_channels)
        self.assigner = build_component(assigner, **sizes)
        self.prompt = build_component(prompt, img_size=self.backbone.img_size, patch_size=self.backbone.patch_size)

        self.data_flow = self._declare_network_outputs()
        self.states = MethodStates()
        if teacher_momentum is not None:
            self.states.add_state('teacher', EMATeacher(self, self.data_flow.shapes, teacher_momentum))
        self.states.build_states(states or {}, **sizes, embedding_channels=embedding_channels)
        self.data_flow.declare_outputs('the batch', {'ids': ('B',), 'labels': ('B',)})
        connect_losses(self)
        self._uses_compact_embeddings = (
            type(self.head) is ProjectionHead  # a subclass may have other outputs
            and self.head.compact_channels is not None
            and reads_only_inner_products(self, 'embeddings')
        )
        if self._uses_compact_embeddings:
            self.data_flow.shapes['embeddings'] = ('B', self.head.compact_channels)

    def _declare_network_outputs(self) -> DataFlow:
        data_flow = DataFlow()
        data_flow.declare_outputs('model.backbone', getattr(self.backbone, 'output_shapes', {}))
        data_flow.declare_outputs('model.neck', get_neck_output_shapes(self.neck))
        if self.head is not None:
            data_flow.declare_outputs('model.head', _get_head_output_shapes(self.head))
        if self.assigner is not None:
            data_flow.require_inputs('model.assigner', [self.assigner.reads])
        for name, head in self.more_heads.items():
            data_flow.require_inputs(f'model.more_heads.{name}', [f'{name}_features'])
            data_flow.declare_outputs(f'model.more_heads.{name}', add_prefix(name, _get_head_output_shapes(head)))
        return data_flow

    @property
    def is_step_static(self) -> bool:
        """Whether every step of an epoch launches the same kernels on the same tensors, as a CUDA graph requires.

        Each neck, head, loss and state opts in with an ``is_step_static`` attribute of its own.
        """
        heads = [head for head in (self.head, *self.more_heads.values()) if head is not None]
        components = (self.neck, *heads, *self.losses.values(), *self.states.values())
        return (
            self.prompt is None
            and not self.losses.reads_any_value('elapsed')
            and all(getattr(component, 'is_step_static', False) for component in components)
        )

    def _run_backbone(self, inputs: ModelInputs) -> tuple:
        if self.prompt is not None:
            phase = self.states.find_state(AlternatingPhase)
            inputs = self.prompt(inputs, is_frozen=phase is not None and phase.is_prompt_frozen)
        return self.backbone(inputs)

    def extract_outputs(self, inputs: ModelInputs) -> dict[str, Tensor]:
        """Return the neck's outputs and the backbone's auxiliary outputs for ``inputs``, keyed by name."""
        stages = self._run_backbone(inputs)
        return self.centring(compute_neck_outputs(self.neck, stages)) | getattr(stages[-1], 'aux_outputs', {})

    def extract_feat(self, inputs: Tensor, stage: str = 'neck') -> tuple[Tensor] | Tensor:
        """Return the features of the normalized ``inputs`` (B, 3, H, W), as ``ImageClassifier.extract_feat`` does.

        Args:
            stage: ``'backbone'`` for a 1-tuple of the class token (B, C), ``'neck'`` for a 1-tuple of the image
                feature (B, C), or ``'pre_logits'`` for the tensor (B, D) from which the category is predicted.
        """
        if stage == 'backbone':
            return (self._run_backbone(inputs)[-1].cls,)
        if stage == 'neck':
            return (self.extract_outputs(inputs)['features'],)
        if stage == 'pre_logits':
            return self.compute_output(inputs, self.embedding_name)
        raise InputError(f"stage={stage!r} must be 'backbone', 'neck' or 'pre_logits'.")

    @property
    def embedding_name(self) -> str:
        """The name of the output from which the category is predicted."""
        return 'features' if self.assigner is None else self.assigner.reads

    def compute_output(self, inputs: ModelInputs, name: str) -> Tensor:
        """Return the neck or head output ``name`` for ``inputs``. The head runs only if the neck lacks ``name``."""
        outputs = self.extract_outputs(inputs)
        return outputs[name] if name in outputs else self.apply_head(outputs['features'])[name]

    def apply_head(self, features: Tensor) -> dict[str, Tensor]:
        """Return ``features`` (B, C) and the head's outputs for them, by name."""
        return {'features': features} | ({} if self.head is None else self._run_head(self.head, features))

    def _run_head(self, head: Callable, features: Tensor) -> dict[str, Tensor]:
        with autocast(self.precision, features.device, gradients=True):
            return {name: upcast_to_float32(value) for name, value in head(features).items()}

    def compute_scores(self, outputs: dict[str, Tensor]) -> Tensor:
        """Return the category scores (B, K) computed from ``outputs``. Their argmax is the prediction."""
        if self.assigner is not None:
            return self.assigner(outputs[self.assigner.reads])
        if 'logits' not in outputs:
            raise InputError(
                "Prediction requires model.assigner, or a model.head that provides 'logits', got model.assigner=None "
                f'and the outputs {list(outputs)}.'
            )
        return outputs['logits']

    def attach_scores(self, samples: list[DataSample], outputs: dict[str, Tensor]) -> list[DataSample]:
        """Set ``pred_score`` (K,), ``pred_label`` and ``embedding`` (D,) on each of ``samples`` from ``outputs``."""
        scores = self.compute_scores(outputs).detach().cpu()
        for sample, score, category in zip(samples, scores.float(), scores.argmax(dim=1), strict=True):
            sample.set_pred_score(score).set_pred_label(category)
        return attach_embeddings(samples, outputs[self.embedding_name])

    def forward(self, inputs: ModelInputs, data_samples: list[DataSample] | None = None, mode: str = 'tensor') -> Any:
        """Return the named outputs (``mode='tensor'``), the losses (``'loss'``) or ``data_samples`` (``'predict'``).

        ``inputs`` are images (B, 3, H, W) or cached trunk tokens.
        """
        if mode == 'loss':
            return self.compute_losses(inputs, *_stack_ids_and_labels(inputs, data_samples or []))
        if mode != 'predict':
            return self._compute_network_outputs(inputs)
        outputs = self.extract_outputs(inputs)
        if self.assigner is None or self.assigner.reads not in outputs:
            outputs |= self.apply_head(outputs['features'])
        samples = data_samples or [DataSample() for _ in range(len(inputs))]
        return attach_parts(self.attach_scores(samples, outputs), outputs)

    def _compute_network_outputs(self, inputs: ModelInputs, is_compact: bool = False) -> dict[str, Tensor]:
        outputs = self.extract_outputs(inputs)
        features = outputs['features']
        outputs |= (
            self._run_head(self.head.compute_compact_outputs, features) if is_compact else self.apply_head(features)
        )
        for name, head in self.more_heads.items():
            outputs |= add_prefix(name, self._run_head(head, outputs[f'{name}_features']))
        return outputs

    def compute_losses(self, inputs: ModelInputs, ids: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """Return the ``loss_*`` scalars for ``inputs``, two views of each of B images.

        ``ids`` and ``labels`` are (2B,) tensors on the model's device.
        """
        outputs = self._compute_network_outputs(inputs, self._uses_compact_embeddings) | {'ids': ids, 'labels': labels}
        return compute_step_losses(self, inputs, outputs)


def _get_head_output_shapes(head: Any) -> dict[str, Shape]:
    if not hasattr(head, 'output_shapes'):
        raise InputError(
            f"The head {type(head).__name__} must declare output_shapes, such as {{'logits': ('B', num_classes)}}."
        )
    return head.output_shapes


def _stack_ids_and_labels(inputs: ModelInputs, samples: list[DataSample]) -> tuple[Tensor, Tensor]:
    if len(inputs) != 2 * len(samples):
        raise InputError(
            f'Training requires two views of each image, got {len(inputs)} for {len(samples)} images. '
            'Set random_views=2 in the training pipeline.'
        )
    pairs = torch.tensor([(sample.id, sample.label) for sample in samples] * 2)
    ids, labels = pairs.to(inputs.device, non_blocking=True).T
    return ids, labels
