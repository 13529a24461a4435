"""Time the deployment interfaces of a trained model, and compare its exports with the inferencer.

python -m benchmarks.deployment CONFIG CHECKPOINT IMAGE_DIRECTORY
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from PIL import Image

from mmpartgcd.apis import PartInferencer, export_model, load_model
from mmpartgcd.utils.image_decoding import decode_image
from mmpartgcd.utils.image_scanning import scan_images

_FP32 = {'model.precision': 'fp32'}


def time_call(name: str, function: Callable, *args: Any, **kwargs: Any) -> Any:
    """Print the CPU time of one call, and return its result."""
    start = time.process_time()
    result = function(*args, **kwargs)
    print(f'{name}: {time.process_time() - start:.2f} s', flush=True)
    return result


def compare_predictions(inferencer: PartInferencer, session: Any, images: list[Image.Image]) -> None:
    expected = time_call(f'inferencer, {len(images)} images', inferencer, images, batch_size=16)
    names, differences, equal_count = ['pred_label', 'pred_scores'], [], 0
    for image, result in zip(images, expected, strict=True):
        (label,), (scores,) = session.run(names, {'images': np.asarray(image)[None]})
        equal_count += label == result['pred_label']
        differences.append(abs(scores[result['pred_label']] - result['pred_score']))
    print(f'ONNX Runtime: {equal_count} of {len(images)} labels equal')
    print(f'score difference: median {np.median(differences):.1e}, maximum {max(differences):.1e}')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ('config', 'checkpoint', 'image_directory'):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    torch.set_num_threads(1)
    session_options = onnxruntime.SessionOptions()
    session_options.intra_op_num_threads = 1

    with tempfile.TemporaryDirectory() as directory:
        paths = {suffix: Path(directory, f'model.{suffix}') for suffix in ('safetensors', 'pt2', 'onnx')}
        for suffix, path in paths.items():
            time_call(f'export to .{suffix}', export_model, args.config, args.checkpoint, path)
        for path in (args.checkpoint, *paths.values()):
            print(f'{path.name}: {path.stat().st_size / 1e6:.1f} MB')
        model = time_call('load the shared model', load_model, None, paths['safetensors'], 'cpu', _FP32)
        program = torch.export.load(paths['pt2']).module()
        session = onnxruntime.InferenceSession(paths['onnx'], session_options)

    inferencer, images = PartInferencer(model), list(map(decode_image, scan_images(args.image_directory).images))
    compare_predictions(inferencer, session, images)
    program(torch.from_numpy(np.array(images[0])[None]))  # warm-up
    for batch_size, size in ((1, (500, 375)), (16, (500, 375)), (1, (4000, 3000))):
        image, name = images[0].resize(size), f'{batch_size} x {size}'
        batch = np.stack([np.asarray(image)] * batch_size)
        time_call(f'inferencer, {name}', inferencer, [image] * batch_size, batch_size=batch_size)
        time_call(f'ONNX Runtime, {name}', session.run, None, {'images': batch})
        time_call(f'torch.export, {name}', program, torch.from_numpy(batch))


if __name__ == '__main__':
    main()
