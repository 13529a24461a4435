"""Part necks in stock mmpretrain configs, with other heads, pipelines and datasets."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.config import Config
from mmengine.dataset import default_collate
from mmpretrain import get_model
from mmpretrain.structures import DataSample

from mmpartgcd.apis import PartInferencer, evaluate, load_config, train
from mmpartgcd.apis.image_pipeline import ImagePipeline, compute_visible_region
from mmpartgcd.apis.runner_builder import resolve_config
from mmpartgcd.utils.checkpoints import load_checkpoint
from mmpartgcd.utils.errors import InputError
from tests.support import close, tiny

LOAD, PACK = dict(type='LoadImageFromFile'), dict(type='PackInputs')
PIPELINE = [LOAD, dict(type='Resize', scale=32), PACK]
BACKBONE = dict(type='ResNet', depth=18, base_channels=16, stem_channels=16, num_stages=1, out_indices=(0,))
BACKBONE |= dict(strides=(1,), dilations=(1,))
NECK = dict(type='mmpartgcd.PartQueryNeck', in_channels=16, num_parts=2)
MULTI_LABEL_HEAD = dict(type='MultiLabelLinearClsHead', in_channels=16, num_classes=3)
IMAGE = np.random.default_rng(0).integers(256, size=(40, 60, 3), dtype=np.uint8)


def build_config(data_root='.', pipeline=PIPELINE, **model_options):
    cfg = Config.fromfile('stock.py')
    head = dict(type='LinearClsHead', in_channels=16, num_classes=6)
    cfg.model = dict(type='mmpartgcd.PartClassifier', backbone=BACKBONE, neck=NECK, head=head) | model_options
    for name in ('train_dataloader', 'val_dataloader', 'test_dataloader'):
        cfg[name].update(batch_size=18, num_workers=0)
        cfg[name].dataset = dict(type='CustomDataset', data_root=str(Path(data_root, 'images')), pipeline=pipeline)
    cfg.update(work_dir='work', log_level='ERROR')
    cfg.train_cfg.max_epochs = 1
    return cfg


@pytest.fixture(autouse=True)
def _write_stock_config():
    Path('stock.py').write_text("_base_ = ['mmpretrain::resnet/resnet18_8xb32_in1k.py']")


def build_inferencer(cfg):
    model = get_model(cfg)
    model._dataset_meta = {}
    return PartInferencer(model)


def test_multi_label_score_matches_the_head():
    inferencer = build_inferencer(build_config(head=MULTI_LABEL_HEAD))
    (expected,) = inferencer.model.test_step(default_collate([inferencer.pipeline(IMAGE)]))
    (sample,) = inferencer(IMAGE, return_datasamples=True)
    close(sample.pred_score, expected.pred_score, 1e-5)


def test_multi_task_model_reports_parts_without_a_class():
    head = dict(type='MultiTaskHead', task_heads=dict(color=dict(type='LinearClsHead', num_classes=3)), in_channels=16)
    (result,) = build_inferencer(build_config(head=head))(IMAGE)
    assert len(result['part_maps']) == 2 and 'pred_label' not in result


def test_multi_label_batch_names_the_loss_that_rejects_it():
    samples = [DataSample().set_gt_label(labels) for labels in ([0, 1], [1])]
    with pytest.raises(InputError, match=r'model.losses.all_min=None'):
        get_model(build_config(head=MULTI_LABEL_HEAD)).loss(torch.rand(2, 3, 32, 32), samples)


def test_list_of_necks_is_rejected():
    with pytest.raises(InputError, match='must be one part neck'):
        get_model(build_config(neck=[NECK, dict(type='LinearNeck', in_channels=16, out_channels=16)]))


def test_backbone_statistics_require_rgb_images():
    with pytest.raises(InputError, match='to_rgb=True'):
        resolve_config(build_config(data_preprocessor=dict(mean='backbone', std='backbone')))


@pytest.mark.parametrize(('size', 'expected'), [(20, [14, 4, 32, 32]), ((20, 20), [6, 4, 48, 32])])
def test_region_follows_a_torchvision_resize(size, expected):
    transforms = [dict(type='torchvision/Resize', size=size), dict(type='torchvision/CenterCrop', size=16)]
    packed = ImagePipeline([LOAD, dict(type='NumpyToPIL'), *transforms, dict(type='PILToNumpy'), PACK])(IMAGE)
    assert compute_visible_region(packed['data_samples'], (16, 16)).tolist() == pytest.approx(expected)


def test_channels_follow_the_loading_transform():
    bgr, rgb, gray = (
        ImagePipeline([*loaders, PACK])(IMAGE)['inputs']
        for loaders in ([LOAD], [], [dict(LOAD, color_type='grayscale')])
    )
    assert torch.equal(bgr, torch.from_numpy(IMAGE).permute(2, 0, 1)) and torch.equal(rgb, bgr.flip(0))
    assert gray.shape == (1, 40, 60)


def test_warm_start_and_best_checkpoint_work_with_a_stock_dataset(birds):
    cfg = build_config(birds)
    cfg.custom_hooks = [dict(type='mmpartgcd.WarmStartHook')]
    cfg.default_hooks.checkpoint.save_best = 'auto'
    cfg.optim_wrapper.optimizer.lr = 0
    train(cfg)
    cfg.update(custom_hooks=None, work_dir='cold')
    train(cfg)
    warm, cold = (load_checkpoint(next(Path(name).glob('best_*.pth')))['state_dict'] for name in ('work', 'cold'))
    assert any(warm[name].any() and not cold[name].any() for name in warm if name.startswith('neck.pooling'))


def test_retriever_trains_evaluates_and_reports_parts(birds):
    cfg = build_config(birds)
    head = dict(type='ArcFaceClsHead', in_channels=16, num_classes=6)
    prototype = dict(cfg.test_dataloader, persistent_workers=False)
    cfg.model = dict(type='ImageToImageRetriever', image_encoder=[BACKBONE, NECK], head=head, prototype=prototype)
    cfg.val_evaluator = cfg.test_evaluator = dict(type='RetrievalRecall', topk=1)
    metrics = train(cfg)
    assert evaluate(cfg, 'work/epoch_1.pth')['retrieval/Recall@1'] == metrics['retrieval/Recall@1']
    assert len(PartInferencer(cfg, 'work/epoch_1.pth')(IMAGE)[0]['part_maps']) == 2


def test_pdisconet_trains_on_class_directories(birds):
    for split in ('train', 'val'):
        shutil.copytree(birds / 'images', f'photos/{split}')
    cfg = tiny('cpu/pdisconet_folder.py', 'photos', 'work', **{'train_cfg.max_epochs': 1, 'train_cfg.val_interval': 1})
    assert set(train(cfg)) == {'accuracy/top1'}
    (result,) = PartInferencer(load_config('work/pdisconet_folder.py'), 'work/epoch_1.pth')(IMAGE)
    assert result['pred_class'] in {path.name for path in Path('photos/train').iterdir()}
