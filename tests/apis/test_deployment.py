"""Features, prediction files, exported graphs and shared models, on tiny trained models."""

import copy
import functools
import json
import re
import sys
from pathlib import Path
from typing import NamedTuple

import huggingface_hub
import mmpretrain
import numpy as np
import onnxruntime
import pytest
import safetensors.torch
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmengine.config import Config
from mmengine.dataset import Compose
from mmengine.registry import DefaultScope
from mmpretrain.datasets.transforms import PackInputs
from PIL import ExifTags, Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mmpartgcd.apis import PartInferencer, evaluate, export_model, load_model, train
from mmpartgcd.apis.export_preprocessing import build_preprocessing
from mmpartgcd.apis.shared_config import decode_json, encode_json
from mmpartgcd.cli import main
from mmpartgcd.errors import InputError
from mmpartgcd.utils.seeding import fork_seeded_rng
from tests.support import ROOT, TINY_VIT, build_tiny_arguments, close, read_state_dict, tiny

RUNS = {
    'simgcd_residual': ('apl/simgcd_cub.py', {'model.neck.pooling.type': 'mmpartgcd.ResidualPooling'}),
    'cms_class_token': ('apl/cms_cub.py', {'model.neck.pooling.type': 'mmpartgcd.ClassTokenPooling'}),
    'kernel': ('part_clustering/kernel_cub.py', {}),
    'cms_whitened': ('apl/cms_cub.py', {'model.assigner': dict(_delete_=True, type='mmpartgcd.WhitenedAssigner')}),
    'pdisconet': ('pdisconet/parts4_cub.py', {}),
}
# The feature cache rounds tokens to float16, which can assign a patch to another part than inference does.
COMMON_OPTIONS = {'model.backbone.pretrained': True, 'default_hooks.view_bank.enabled': False}
COMMIT_HASH = '0' * 40


class Run(NamedTuple):
    cfg: Config
    config_path: str
    checkpoint: str
    metrics: dict


@pytest.fixture(scope='module')
def get_run(birds, tmp_path_factory):
    """Train each run at its first use. Its "public" backbone is a fixed random one, so nothing is downloaded."""
    create_model = timm.create_model

    def create_public_model(*args, pretrained=False, **kwargs):
        with fork_seeded_rng(1 if pretrained else 2):
            return create_model(*args, **kwargs)

    @functools.cache
    def train_run(name):
        (config, options), work_directory = RUNS[name], tmp_path_factory.mktemp(name)
        cfg = tiny(config, birds, work_directory, **options, **COMMON_OPTIONS)
        metrics = train(cfg)
        return Run(
            cfg,
            str(work_directory / Path(config).name),
            str(work_directory / f'epoch_{cfg.train_cfg.max_epochs}.pth'),
            metrics,
        )

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(timm, 'create_model', create_public_model)
        yield train_run


@pytest.fixture
def image_paths(birds):
    return sorted((birds / 'images').glob('*/*'))[::8]


def load_batch(paths, size):
    return np.stack([Image.open(path).convert('RGB').resize(size) for path in paths])


def load_graph(path):
    if path.endswith('.pt2'):
        module = torch.export.load(path).module()
        return lambda images: {name: value.numpy() for name, value in module(torch.from_numpy(images)).items()}
    session = onnxruntime.InferenceSession(path)
    assert all(isinstance(size, int) for output in session.get_outputs() for size in output.shape[1:])
    names = [output.name for output in session.get_outputs()]
    return lambda images: dict(zip(names, session.run(None, {'images': images}), strict=True))


def run_docs_examples(file_name, image):
    """Run the examples that open ``file_name`` on ``image``, and return their variables."""
    image.save('bird.jpg', format='PNG')  # lossless
    variables = {}
    for example in re.findall(r'```python\n(.*?)```', (ROOT / 'docs/deployment.md').read_text(), re.DOTALL):
        if file_name in example:
            exec(example, variables)
    return variables


def assert_graph_matches(path, inferencer, images):
    run_graph = load_graph(path)
    samples = inferencer([Image.fromarray(image) for image in images], return_datasamples=True, batch_size=7)
    for batch_size in (1, 7):
        outputs = run_graph(images[:batch_size])
        assert outputs.pop('pred_label').tolist() == [int(sample.pred_label) for sample in samples[:batch_size]]
        assert set(outputs) == {'pred_scores', 'embedding', 'part_maps', 'part_present'}
        for name, values in outputs.items():
            expected = [sample.get(name.replace('pred_scores', 'pred_score')) for sample in samples[:batch_size]]
            close(torch.from_numpy(values).float(), torch.stack(expected).float(), 1e-4)


@pytest.mark.parametrize(('name', 'path'), [*((name, 'model.onnx') for name in RUNS), ('cms_class_token', 'model.pt2')])
def test_exported_graph_matches_pytorch_at_batch_sizes_1_and_7(get_run, image_paths, name, path):
    run = get_run(name)
    main(['export-model', run.config_path, run.checkpoint, path])
    # The short side is the pipeline's, so that no pixel is rounded. Resizing has its own test.
    images = load_batch(image_paths, (32, 32) if name == 'pdisconet' else (45, 36))
    inferencer, image = PartInferencer(run.cfg, run.checkpoint, 'cpu'), Image.fromarray(images[0])
    assert_graph_matches(path, inferencer, images)
    assert str(ROOT).encode() not in Path(path).read_bytes()
    assert run_docs_examples(path, image)['labels'].tolist() == [inferencer(image)[0]['pred_label']]


def test_shared_classifier_exports_uncropped_with_a_fixed_image_size(get_run, image_paths):
    run = get_run('pdisconet')
    export_model(run.cfg, run.checkpoint, 'model.safetensors')
    main(['export-model', 'model.safetensors', 'new/model.pt2', '--image-size', '32', '48'])
    inferencer = PartInferencer(run.cfg, run.checkpoint, 'cpu')
    assert_graph_matches('new/model.pt2', inferencer, load_batch(image_paths, (48, 32)))


@pytest.mark.parametrize(
    'pipeline',
    [
        [dict(type='mmpartgcd.LoadImage'), dict(type='mmpartgcd.CropViews', short_side=36, crop_size=32)],
        [dict(type='mmpartgcd.LoadImage'), dict(type='mmpartgcd.ResizeShortSide', size=32)],
        [dict(type='mmpartgcd.LoadImage'), dict(type='mmpartgcd.ResizeSquare', size=32)],
        *(
            [
                dict(type='LoadImageFromFile'),
                dict(type='ResizeEdge', scale=36, backend=backend, interpolation=interpolation),
                dict(type='CenterCrop', crop_size=32),
            ]
            for backend, interpolation in (('cv2', 'bilinear'), ('cv2', 'bicubic'), ('pillow', 'bicubic'))
        ),
    ],
)
@given(height=st.integers(8, 200), width=st.integers(8, 200))
def test_preprocessing_matches_the_pipeline_up_to_rounding(pipeline, height, width):
    image = np.random.default_rng(0).integers(64, 192, size=(height, width, 3), dtype=np.uint8)
    decoded = image[:, :, ::-1].copy() if pipeline[0]['type'] == 'LoadImageFromFile' else image
    with DefaultScope.overwrite_default_scope('mmpretrain'):
        expected = Compose([*pipeline[1:], PackInputs()])(dict(img=decoded))['inputs']
    expected = expected[0] if isinstance(expected, list) else expected
    errors = (build_preprocessing(pipeline, (height, width))(torch.from_numpy(image)[None])[0] - expected).abs()
    assert errors.max() <= 2 and errors.mean() < 0.3


def test_invalid_exports_are_rejected_and_write_nothing(get_run):
    run = get_run('cms_class_token')
    for arguments, message in (
        ((run.cfg, run.checkpoint, 'model.bin'), 'suffixes'),
        ((None, run.checkpoint, 'model.onnx'), 'requires a config'),
        ((run.cfg, run.checkpoint.replace('epoch_2', 'epoch_1'), 'model.onnx'), 'not fitted'),
        ((run.cfg, run.checkpoint, 'model.pt2', None, {'test_dataloader.dataset.pipeline.1.random_views': 1}), 'crop'),
    ):
        with pytest.raises(InputError, match=message):
            export_model(*arguments)
    assert not list(Path().glob('model*'))


@pytest.mark.parametrize('name', ['simgcd_residual', 'cms_whitened', 'pdisconet'])
def test_prediction_file_and_shared_model_match_the_checkpoint(get_run, name):
    run = get_run(name)
    export_model(run.cfg, run.checkpoint, 'model.safetensors')
    main(['test', run.config_path, 'model.safetensors', '--work-dir', 'test', '--out', 'new/predictions.npz'])
    assert json.loads(Path('test/metrics.json').read_text()) == pytest.approx(run.metrics)

    saved = np.load('new/predictions.npz')
    assert len(set(saved['img_path'])) == len(saved['img_path']) == (12 if name == 'pdisconet' else 42)
    paths = saved['img_path'][:4].tolist()
    results = PartInferencer(run.cfg, run.checkpoint)(paths)
    for index, (result, shared) in enumerate(zip(results, PartInferencer('model.safetensors')(paths), strict=True)):
        np.testing.assert_equal(shared, result)
        assert (saved['pred_label'][index], saved['pred_class'][index] or None) == (
            result['pred_label'],
            result['pred_class'],
        )
        close(saved['embedding'][index], result['embedding'], 1e-4)
        assert saved['pred_score'][index] == pytest.approx(result['pred_score'], abs=1e-4)


def test_json_predictions_of_the_held_out_split_cover_its_images(get_run):
    run = get_run('simgcd_residual')
    main(['test', run.config_path, run.checkpoint, '--work-dir', 'test', '--held-out', '--out', 'predictions.json'])
    records = json.loads(Path('predictions.json').read_text())
    assert len(records) == 12 and not any(record['is_labelled'] for record in records)
    assert sorted(record['gt_label'] for record in records) == sorted([*range(6)] * 2)
    assert len(records[0]['embedding']) == TINY_VIT['embed_dim']


def test_outputs_replace_only_files_of_their_own_kind(get_run):
    run = get_run('simgcd_residual')
    safetensors.torch.save_file({'weight': torch.zeros(1)}, 'backbone.safetensors')
    Path('annotations.json').write_text('{}')
    Path('mine.py').write_text(f'_base_ = [{run.config_path!r}]\n')
    contents = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    arguments = ['test', 'mine.py', run.checkpoint, '--work-dir', '.', '--out']
    with pytest.raises(InputError, match='is not a shared model'):
        export_model(run.cfg, run.checkpoint, 'backbone.safetensors')
    with pytest.raises(InputError, match='is not a prediction file'):
        evaluate(with_predictions(run.cfg, 'annotations.json'), run.checkpoint)
    for _ in range(2):
        export_model(run.cfg, run.checkpoint, 'model.safetensors')
        main([*arguments, 'predictions.json'])
    assert {path: path.read_bytes() for path in contents} == contents
    assert sorted(path.name for path in Path().glob('*.py')) == ['mine.py', 'mine_saved.py']


def with_predictions(cfg, output_path):
    cfg = copy.deepcopy(cfg)
    cfg.default_hooks.predictions = dict(type='mmpartgcd.PredictionDumpHook', output_path=output_path)
    return cfg


def test_predictions_name_the_classes_of_the_checkpoint(get_run):
    run = get_run('simgcd_residual')
    checkpoint = torch.load(run.checkpoint)
    metainfo = checkpoint['meta']['dataset_meta']
    metainfo['classes'] = tuple(f'car {label}' for label in range(len(metainfo['classes'])))
    torch.save(checkpoint, 'cars.pth')
    evaluate(with_predictions(run.cfg, 'predictions.json'), 'cars.pth')
    names = {record['pred_label']: record['pred_class'] for record in json.loads(Path('predictions.json').read_text())}
    assert any(names.values())
    assert names == {label: f'car {label}' if label < metainfo['num_known'] else '' for label in names}


def test_classifier_rejects_a_test_set_with_shifted_labels(get_run):
    run = get_run('pdisconet')
    checkpoint = torch.load(run.checkpoint)
    metainfo = checkpoint['meta']['dataset_meta']
    metainfo['classes'] = ('absent', *metainfo['classes'])
    torch.save(checkpoint, 'shifted.pth')
    with pytest.raises(InputError, match="in test_dataloader, but 'absent' in training"):
        evaluate(run.cfg, 'shifted.pth')


def test_shared_model_is_tested_with_an_ema_hook(get_run):
    run = get_run('pdisconet')
    export_model(run.cfg, run.checkpoint, 'model.safetensors')
    cfg = copy.deepcopy(run.cfg)
    cfg.custom_hooks = [dict(type='EMAHook')]
    assert evaluate(cfg, 'model.safetensors') == pytest.approx(run.metrics)


def test_inferencer_runs_in_inference_mode(get_run, image_paths):
    run = get_run('simgcd_residual')
    inferencer = PartInferencer(run.cfg, run.checkpoint)
    with torch.inference_mode():
        results = inferencer(image_paths[0])
    np.testing.assert_equal(results, inferencer(image_paths[0]))


def test_shared_model_omits_and_verifies_the_public_backbone(get_run, birds):
    run = get_run('simgcd_residual')
    export_model(run.cfg, run.checkpoint, 'model.safetensors')
    names = set(safetensors.torch.load_file('model.safetensors'))
    assert {'neck.queries', 'backbone.vit.blocks.1.mlp.fc1.weight'} <= names < set(read_state_dict(run.checkpoint))
    assert not any(name.startswith(('backbone.vit.blocks.0.', 'backbone.vit.patch_embed.')) for name in names)
    assert str(birds).encode() not in Path('model.safetensors').read_bytes()
    with pytest.raises(InputError, match='other backbone weights'):
        load_model(None, 'model.safetensors', options={'model.backbone.pretrained': False})

    export_model(run.cfg, run.checkpoint, 'whole.safetensors', options={'model.backbone.pretrained': 'private.pth'})
    assert 'backbone.vit.patch_embed.proj.weight' in safetensors.torch.load_file('whole.safetensors')
    assert b'private.pth' not in Path('whole.safetensors').read_bytes()
    close(load_model(None, 'whole.safetensors').state_dict(), read_state_dict(run.checkpoint), 0)


def test_shared_model_config_replaces_the_model_of_the_test_config(get_run, birds):
    run = get_run('cms_class_token')
    export_model(run.cfg, run.checkpoint, 'model.safetensors')
    cfg = tiny('apl/simgcd_cub.py', birds, 'test', **COMMON_OPTIONS)
    assert evaluate(cfg, 'model.safetensors') == pytest.approx(run.metrics)


def test_shared_model_loads_from_a_repository_in_the_hub_cache(get_run, monkeypatch):
    run, repository = get_run('cms_class_token'), Path('hub/models--owner--birds')
    export_model(run.cfg, run.checkpoint, repository / 'snapshots' / COMMIT_HASH / 'model.safetensors')
    (repository / 'refs').mkdir()
    (repository / 'refs/main').write_text(COMMIT_HASH)
    read_cache = functools.partial(huggingface_hub.hf_hub_download, cache_dir='hub', local_files_only=True)
    monkeypatch.setattr(huggingface_hub, 'hf_hub_download', read_cache)
    for uri in ('hf://owner/birds', f'hf://owner/birds@{COMMIT_HASH}/model.safetensors'):
        close(PartInferencer(uri).model.state_dict(), read_state_dict(run.checkpoint), 0)
    for uri in ('hf://owner/absent', 'hf://owner/birds@v2', 'hf://'):
        with pytest.raises(InputError, match='Cannot download'):
            PartInferencer(uri)


@pytest.mark.parametrize(
    'change',
    [
        {'custom_imports': dict(imports=['marker'])},
        {'model.type': 'marker.Model'},
        {'model.neck.type': 'mmpartgcd.marker.Neck'},
        {'model.neck.pooling.type': 'marker'},
        {'model.neck._scope_': 'marker'},
        {'model.backbone.norm_layer': 'marker'},
        {'model.backbone.type': 'HuggingFaceClassifier'},
        {'model.backbone.pretrained': 'weights.pth'},
        {'model.backbone.init_cfg': dict(checkpoint='weights.pth')},
        {'model.backbone.model_name': 'local-dir:weights'},
        {'test_dataloader.dataset.pipeline.1.type': 'torchvision/ConvertImageDtype'},
        {'test_dataloader.dataset.type': 'marker.Dataset'},
    ],
)
def test_shared_config_rejects_module_and_file_references(get_run, monkeypatch, change):
    run = get_run('cms_class_token')
    Path('marker.py').write_text('')
    monkeypatch.syspath_prepend('.')
    export_model(run.cfg, run.checkpoint, 'model.safetensors')
    with safetensors.safe_open('model.safetensors', 'pt') as file:
        header = decode_json(file.metadata()['mmpartgcd'])
    cfg = Config(header['config'])
    cfg.merge_from_dict(change)
    metadata = {'mmpartgcd': encode_json(header | dict(config=cfg.to_dict()))}
    safetensors.torch.save_file(safetensors.torch.load_file('model.safetensors'), 'edited.safetensors', metadata)
    with pytest.raises(InputError, match='shared config'):
        PartInferencer('edited.safetensors')
    assert 'marker' not in sys.modules


def test_other_safetensors_files_are_rejected():
    safetensors.torch.save_file({'weight': torch.zeros(1)}, 'foreign.safetensors')
    safetensors.torch.save_file({}, 'newer.safetensors', {'mmpartgcd': '{"format_version": 999}'})
    Path('truncated.safetensors').write_bytes(Path('foreign.safetensors').read_bytes()[:-2])
    for stem, message in dict(foreign='not written by', truncated='damaged', newer='newer', absent='no shared').items():
        with pytest.raises(InputError, match=message):
            PartInferencer(f'{stem}.safetensors')


def test_extract_feat_and_feature_extractor_match_the_inferencer_embedding(get_run, image_paths):
    run = get_run('cms_class_token')
    model, paths = load_model(run.cfg, run.checkpoint, 'cpu'), list(map(str, image_paths[:2]))
    features = mmpretrain.FeatureExtractor(model)(paths, batch_size=2, stage='pre_logits')
    close(torch.stack(features).numpy(), np.stack([each['embedding'] for each in PartInferencer(model)(paths)]), 1e-4)
    images = torch.randn(2, 3, 32, 32)
    close(model.extract_feat(images), (model(images)['features'],))
    close(model.extract_feat(images, 'backbone'), (model.backbone(images)[-1].cls,))
    with pytest.raises(InputError, match='pre_logits'):
        model.extract_feat(images, 'head')


def test_docs_examples_return_equal_embeddings(get_run, image_paths):
    run = get_run('cms_class_token')
    export_model(run.cfg, run.checkpoint, 'model.safetensors')
    variables = run_docs_examples('model.safetensors', Image.open(image_paths[0]))
    close(variables['embedding'].cpu().numpy(), variables['result']['embedding'], 1e-4)


def test_pil_image_conversion_matches_file_decoding(get_run, image_paths):
    run = get_run('simgcd_residual')
    inferencer, exif = PartInferencer(run.cfg, run.checkpoint), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    for mode in ('RGB', 'RGBA', 'L', 'P'):
        Image.open(image_paths[0]).convert(mode).save('rotated.png', exif=exif)
        from_file, from_image = inferencer(['rotated.png', Image.open('rotated.png')], show_dir='overlays')
        np.testing.assert_equal(from_image, from_file | dict(img_path=None))
    with pytest.raises(InputError, match='got Tensor'):
        inferencer(torch.zeros(3, 32, 32))


def test_mmpretrain_lists_and_builds_the_models():
    assert {'apl-simgcd_cub', 'resnet18_8xb32_in1k'} <= set(mmpretrain.list_models())
    model = mmpretrain.get_model('apl-simgcd_cub', backbone=TINY_VIT, head=dict(hidden_channels=8))
    assert model(torch.zeros(1, 3, 32, 32))['logits'].shape == (1, 200)
    assert mmpretrain.apis.ModelHub.get('uno_cub').config.model.num_known == 100


def test_tensorboard_option_logs_losses_and_metrics(birds):
    config = 'simgcd/simgcd_cub.py'
    arguments = build_tiny_arguments(config)
    main(['train', config, '--data-root', str(birds), '--work-dir', 'work', '--tensorboard', *arguments])
    (event_file,) = Path('work').rglob('events.out.tfevents.*')
    events = EventAccumulator(str(event_file)).Reload()
    assert len(events.Scalars('loss')) == 2
    expected_accuracy = json.loads(Path('work/metrics.json').read_text())['gcd/all']
    assert events.Scalars('gcd/all')[-1].value == pytest.approx(expected_accuracy)
