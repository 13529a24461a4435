"""Files written by earlier releases load completely and reproduce the recorded results. Never rewrite them."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from PIL import Image

from mmpartgcd import registry
from mmpartgcd.apis import PartInferencer, evaluate, load_config, train
from mmpartgcd.utils.config_keys import validate_config_keys
from mmpartgcd.utils.errors import InputError
from mmpartgcd.utils.migrations import CHECKPOINT_FORMAT, RENAMED_PARAMETERS
from tests.support import ROOT, close, read_state_dict, tiny

STORED = ROOT / 'tests/stored/format1'
CHECKPOINT = STORED / 'apl_cms/epoch_2.pth'
EXPECTED = json.loads((STORED / 'expected.json').read_text())


def assert_state_is_loaded(model, saved):
    loaded = model.state_dict()
    close({name: loaded[name.replace('.untuned.', '.frozen_attention.')] for name in saved}, dict(saved), 0)


@pytest.fixture(params=['saved', 'shipped'])
def cfg(request, birds):
    """Predictions match under the saved config, and under the shipped config with the changelog's options."""
    if request.param == 'shipped':
        neck = {'model.neck.num_parts': 4, 'model.neck.pooling.type': 'mmpartgcd.ClassTokenPooling'}
        return tiny('apl/cms_cub.py', birds, 'work', **neck)
    return load_config(shutil.copy(STORED / 'apl_cms/config.py.txt', 'saved.py'), birds, 'work')


def test_stored_checkpoint_reproduces_its_predictions(cfg):
    inferencer = PartInferencer(cfg, CHECKPOINT)
    assert_state_is_loaded(inferencer.model, read_state_dict(CHECKPOINT))
    for result, expected in zip(inferencer(str(STORED / 'photos')), EXPECTED['apl_cms'], strict=True):
        assert (result['pred_label'], result['pred_class']) == (expected['label'], expected['name'])
        numbers = [result['pred_score'], *result['part_scores'], *result['part_positions'].ravel()]
        assert numbers == pytest.approx(expected['numbers'], abs=2e-3)


def test_stored_checkpoint_rejects_images_that_its_release_did_not_list(birds):
    root = shutil.copytree(birds / 'images', 'photos')
    cfg, checkpoint, _ = load_stored_run('uno', root)
    for name in ('train_dataloader', 'val_dataloader', 'test_dataloader'):
        cfg[name].dataset.update(source=dict(type='mmpartgcd.ImageFolder'), known=0.5)
    Image.new('RGB', (36, 36)).save(min(Path(root).iterdir()) / 'extra.tga')
    saved = torch.load(checkpoint)
    saved['meta']['dataset_meta']['classes'] = sorted(path.name for path in Path(root).iterdir())
    torch.save(saved, 'folder.pth')
    with pytest.raises(InputError, match=r'did not read 1 of these images, such as .*extra.tga'):
        evaluate(cfg, 'folder.pth')


def load_stored_run(method, birds):
    """Return the saved config, the checkpoint after epoch 1 and the recorded results of a stored run."""
    directory = STORED / 'methods' / method
    cfg = load_config(shutil.copy(directory / 'config.py.txt', 'saved.py'), birds, 'work')
    return cfg, directory / 'epoch_1.pth', json.loads((directory / 'expected.json').read_text())


@pytest.mark.parametrize('method', ['sptnet', 'uno', 'huang', 'dino_vit'])
def test_stored_method_checkpoint_reproduces_its_predictions(birds, method):
    cfg, checkpoint, expected = load_stored_run(method, birds)
    results = PartInferencer(cfg, checkpoint)(str(STORED / 'photos'))
    for result, expected_values in zip(results, expected['predictions'], strict=True):
        part_areas = result['part_maps'].mean(axis=(1, 2)) if 'part_maps' in result else []
        values = [result.get('pred_label', 0), result.get('pred_score', 0), *part_areas]
        assert values == pytest.approx(expected_values, abs=5e-3)


@pytest.mark.parametrize('method', ['sptnet', 'promptcal', 'dccl', 'uno', 'huang'])
def test_unfinished_run_resumes_with_the_recorded_updates(birds, method):
    cfg, checkpoint, expected = load_stored_run(method, birds)
    train(cfg, resume=checkpoint)
    before, after = read_state_dict(checkpoint), read_state_dict('work/epoch_2.pth')
    for module, expected_norm in expected['update_norms'].items():
        keys = [key for key in before if key.startswith(f'{module}.') and key in after]
        update = torch.cat([(after[key] - before[key]).flatten() for key in keys if before[key].is_floating_point()])
        assert update.norm() == pytest.approx(expected_norm, rel=0.02)


def test_promptcal_teacher_and_queues_are_restored(birds):
    cfg, checkpoint, _ = load_stored_run('promptcal', birds)
    states, saved = PartInferencer(cfg, checkpoint).model.states.cpu(), read_state_dict(checkpoint)
    close(states.teacher.get_buffer('backbone/prompts'), saved['teacher.backbone/prompts'], 0)
    for name, loss in (('queue', 'affinity'), ('prompt_queue', 'prompt_affinity')):
        close(states[name].features, saved[f'losses.{loss}.queue'], 0)
        close(states[name].labels, saved[f'losses.{loss}.queue_labels'], 0)


def test_saved_promptcal_config_trains_both_stages_like_the_shipped_one(birds):
    saved_cfg, _, _ = load_stored_run('promptcal', birds)
    saved_cfg.load_from = None
    saved_cfg.first_stage.model.states.reference.data_root = str(birds / 'images')
    train(saved_cfg)
    backbone = {'model.backbone.model_name': saved_cfg.model.backbone.model_name}
    train(tiny('promptcal/promptcal_cub.py', birds, 'shipped', **backbone))
    close(
        read_state_dict('work/epoch_2.pth'), read_state_dict('shipped/epoch_2.pth'), 1e-4
    )  # the losses are summed in another order


@pytest.mark.parametrize('key', ['centring.mean', 'states.queue.features'])
def test_current_checkpoint_without_an_empty_buffer_is_rejected(birds, key):
    cfg, checkpoint, _ = load_stored_run('promptcal', birds)
    state_dict = PartInferencer(cfg, checkpoint).model.state_dict()
    del state_dict[key]
    torch.save({'state_dict': state_dict, 'meta': {'mmpartgcd_format': CHECKPOINT_FORMAT}}, 'incomplete.pth')
    with pytest.raises(InputError, match=key):
        PartInferencer(cfg, 'incomplete.pth')


def test_migration_table_references_existing_parameters():
    for type_name, renamed in RENAMED_PARAMETERS.items():
        registries = (registry.MODELS, registry.HOOKS, registry.TRANSFORMS, registry.DATASETS, registry.METRICS)
        registries += (registry.DATA_SAMPLERS, registry.PARAM_SCHEDULERS, registry.OPTIM_WRAPPERS)
        component = next(filter(None, (each.get(type_name) for each in registries)))
        validate_config_keys(component, dict.fromkeys(renamed.values()), type_name)
