"""Export of a trained model, with its preprocessing and assigner, to ONNX or ``torch.export``."""

import importlib.util
import io
from pathlib import Path

import torch
from mmengine.config import Config
from mmengine.model import BaseModel
from torch import Tensor, nn

from ..models import CategoryDiscoverer
from ..models.backbones.weights import format_error
from ..utils.errors import InputError
from ..utils.files import write_atomically
from .export_preprocessing import ResizeAndCrop, build_preprocessing
from .inferencer import extract_part_outputs
from .model_loading import load_model
from .shared_model import SHARED_MODEL_SUFFIX, has_shared_header, serialize_shared_model

_ONNX_PACKAGES = ('onnx', 'onnxscript')
#: Distinct sides above 1, since torch.export specializes a dimension of 0 or 1.
_EXAMPLE_BATCH_SIZE, _EXAMPLE_IMAGE_SHAPE = 2, (37, 41)


class ImagePredictor(nn.Module):
    """The exported module, which maps uint8 RGB images (B, H, W, 3) to named predictions.

    The outputs are ``embedding`` (B, D); for a model that classifies, ``pred_label`` (B,) and ``pred_scores`` (B, K);
    and for a part neck, ``part_maps`` (B, T, h, w) and ``part_present`` (B, T).

    Args:
        model: The trained ``CategoryDiscoverer`` or classifier.
        preprocessing: The module that applies the resize and crop of the test pipeline of ``model``.
    """

    def __init__(self, model: BaseModel, preprocessing: ResizeAndCrop) -> None:
        super().__init__()
        self.model = model
        self.preprocessing = preprocessing

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        model = self.model
        inputs = model.data_preprocessor({'inputs': self.preprocessing(images)}, False)['inputs']
        outputs, scores = extract_part_outputs(model, inputs, []), None
        embedding = outputs['features']
        if isinstance(model, CategoryDiscoverer):
            outputs |= model.apply_head(outputs['features'])
            scores, embedding = model.compute_scores(outputs), outputs[model.embedding_name]
        elif model.with_head:
            scores = model.head((embedding,)).softmax(dim=1)

        predictions = {} if scores is None else dict(pred_label=scores.argmax(dim=1), pred_scores=scores.float())
        predictions['embedding'] = embedding
        if 'maps' in outputs:
            predictions.update(part_maps=outputs['maps'], part_present=outputs['present'])
        return predictions


def export_model(
    config: str | Path | Config | None,
    checkpoint: str | Path,
    output_path: str | Path,
    image_shape: tuple[int, int] | None = None,
    options: dict | None = None,
) -> None:
    """Write a trained model in the format that the suffix of ``output_path`` selects.

    ``.onnx`` and ``.pt2`` (``torch.export``) hold an :class:`ImagePredictor` in fp32, for any batch size.
    ``.safetensors`` is a shared model: the config, and the tensors that differ from the public backbone's.

    Args:
        config: The config of ``checkpoint``, or ``None`` for a shared model.
        checkpoint: A checkpoint, or the path or ``hf://`` URI of a shared model.
        image_shape: The only image size (H, W) that the graph accepts. By default it accepts any.
        options: Config overrides by dotted key.
    """
    output_path = Path(output_path).expanduser()
    _validate_output(output_path, image_shape)
    model = load_model(config, checkpoint, 'cpu', options)
    if getattr(model, 'assigner', None) is not None and not model.assigner.is_fitted:
        raise InputError(f'The assigner in {checkpoint} is not fitted. Use the last checkpoint of a finished run.')
    if output_path.suffix == SHARED_MODEL_SUFFIX:
        contents = serialize_shared_model(model)
    else:
        contents = _serialize_graph(build_predictor(model, image_shape), output_path.suffix, image_shape)
    output_path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(output_path) as file:
        file.write(contents)


def _validate_output(output_path: Path, image_shape: tuple[int, int] | None) -> None:
    if output_path.suffix not in (suffixes := ('.onnx', '.pt2', SHARED_MODEL_SUFFIX)):
        raise InputError(f'output_path={output_path} must have one of the suffixes {", ".join(suffixes)}.')
    if output_path.suffix == SHARED_MODEL_SUFFIX and image_shape is not None:
        raise InputError(
            f'An image size applies only to .onnx and .pt2 outputs, got image_shape={image_shape} for {output_path}.'
        )
    if output_path.suffix == SHARED_MODEL_SUFFIX and output_path.is_file() and not has_shared_header(output_path):
        raise InputError(f'output_path={output_path} exists and is not a shared model. Choose another.')
    if output_path.suffix == '.onnx' and not all(map(importlib.util.find_spec, _ONNX_PACKAGES)):
        raise InputError("ONNX export requires the extra 'onnx'. Run: pip install onnx onnxscript onnxruntime")


def build_predictor(model: BaseModel, image_shape: tuple[int, int] | None = None) -> ImagePredictor:
    """Wrap ``model`` in an :class:`ImagePredictor` for images of ``image_shape`` (H, W), or of any size if ``None``.

    ``model`` must come from :func:`load_model`. It is frozen and converted to fp32 in place.
    """
    if getattr(model, 'refiner', None) is not None:
        raise InputError(
            f'model.refiner is not a PyTorch module that can be exported, got a {type(model.refiner).__name__}. Set '
            'model.refiner=None.'
        )
    for module in model.modules():
        if isinstance(getattr(module, 'precision', None), str):
            module.precision = 'fp32'
        if hasattr(module, 'compile_trunk'):
            module.compile_trunk = False
    preprocessing = build_preprocessing(model._config.test_dataloader.dataset.pipeline, image_shape)
    for parameter in model.parameters():
        parameter.data = parameter.data.contiguous()  # torch.export.save expects no channels-last weights
    return ImagePredictor(model, preprocessing).eval().requires_grad_(False)


def _serialize_graph(predictor: ImagePredictor, suffix: str, image_shape: tuple[int, int] | None) -> bytes:
    example = torch.zeros(_EXAMPLE_BATCH_SIZE, *(image_shape or _EXAMPLE_IMAGE_SHAPE), 3, dtype=torch.uint8)
    example_outputs = predictor(example)
    axis_names = dict(enumerate(('batch',) if image_shape else ('batch', 'height', 'width')))
    try:
        program = torch.export.export(
            predictor, (example,), dynamic_shapes=({axis: torch.export.Dim.DYNAMIC for axis in axis_names},)
        )
        _remove_stack_traces(program)
        if suffix == '.onnx':
            return _convert_to_onnx(program, axis_names, example_outputs)
    except Exception as error:  # the tracer and the ONNX converter share no exception type
        raise InputError(
            f'The model has an operation that cannot be exported to {suffix} with a dynamic batch size '
            f'({format_error(error)}). Use PartInferencer, or export to {SHARED_MODEL_SUFFIX}.'
        ) from error
    buffer = io.BytesIO()
    torch.export.save(program, buffer)
    return buffer.getvalue()


def _remove_stack_traces(program: torch.export.ExportedProgram) -> None:
    """Remove the nodes' stack traces, whose absolute paths may contain the user's name."""
    for module in program.graph_module.modules():
        for node in module.graph.nodes if isinstance(module, torch.fx.GraphModule) else ():
            node.meta.pop('stack_trace', None)


def _convert_to_onnx(
    program: torch.export.ExportedProgram, axis_names: dict[int, str], example_outputs: dict[str, Tensor]
) -> bytes:
    onnx_program = torch.onnx.export(
        program, input_names=['images'], output_names=list(example_outputs), dynamic_shapes=(axis_names,), verbose=False
    )
    onnx_model = onnx_program.model_proto  # type: ignore[union-attr]
    # An assigner's category count is read from a buffer, so the tracer leaves it symbolic.
    for output, example in zip(onnx_model.graph.output, example_outputs.values(), strict=True):
        for dimension, size in zip(output.type.tensor_type.shape.dim[1:], example.shape[1:], strict=True):
            dimension.dim_value = size
    return onnx_model.SerializeToString()
