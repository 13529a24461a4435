"""The shipped configs' optimizers, schedules and hooks, through a real Runner, against the authors' loops."""

import torch
from mmengine.device import get_device
from mmengine.hooks import Hook
from mmengine.model import BaseDataPreprocessor
from mmengine.runner import Runner
from mmpretrain.structures import DataSample
from torch import nn
from torch.utils.data import DataLoader, Dataset

from mmpartgcd.apis import load_config
from mmpartgcd.models.losses import SelfDistillationLoss
from tests.oracles import convert_head_state, convert_prompt_state
from tests.support import close, load_golden, mask_hidden_labels


class RecordedBatches(Dataset):
    """Returns the reference run's batches in order."""

    def __init__(self, inputs, g, epochs):
        self.steps = len(inputs) // epochs
        labels = [
            mask_hidden_labels(*pair)[: inputs.shape[1] // 2]
            for pair in zip(g['labels'], g['is_labelled'], strict=True)
        ]
        samples = [[DataSample(metainfo=dict(id=i, label=int(y))) for i, y in enumerate(row)] for row in labels]
        self.batches = (dict(inputs=x, data_samples=s) for x, s in zip(inputs, samples, strict=True))

    def __len__(self):
        return self.steps

    def __getitem__(self, index):
        return next(self.batches)


class StepRecorder(Hook):
    def __init__(self):
        self.losses, self.learning_rates, self.phases = [], [], []

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        self.learning_rates.append(
            {name: learning_rates[0] for name, learning_rates in runner.optim_wrapper.get_lr().items()}
        )

    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
        self.losses.append(outputs['loss'].detach())
        self.phases.append(getattr(runner.optim_wrapper, 'active', None))


class IdentityBackbone(nn.Module):
    out_channels, img_size, patch_size = 12, 0, 0

    def forward(self, inputs):
        return (inputs,)


class ToyBackbone(nn.Module):
    out_channels, img_size, patch_size = 10, 8, 4

    def __init__(self):
        super().__init__()
        self.embed = nn.Linear(192, 10).requires_grad_(False)
        self.blocks = nn.ModuleDict({'11': nn.Linear(10, 10)})

    def forward(self, inputs):
        return (self.blocks['11'](self.embed(inputs.flatten(1)).tanh()),)


def build_toy_runner(config, backbone, dataset, options):
    cfg = load_config(config, options={'model.precision': 'fp32', **options})
    cfg.model.update(neck=dict(type=nn.Identity), data_preprocessor=dict(type=BaseDataPreprocessor))
    cfg.model.backbone = dict(type=backbone)
    log = StepRecorder()
    runner = Runner(
        cfg.model,
        'work',
        DataLoader(dataset, batch_size=None, collate_fn=lambda batch: batch),
        train_cfg=cfg.train_cfg,
        optim_wrapper=cfg.optim_wrapper,
        param_scheduler=cfg.param_scheduler,
        default_hooks=dict(progress=cfg.default_hooks.progress, checkpoint=None, logger=None, sampler_seed=None),
        custom_hooks=[log],
        default_scope='mmpretrain',
        log_level='ERROR',
        experiment_name=f'{backbone.__name__}{cfg.train_cfg.max_epochs}',
    )
    runner.model.double()
    return runner, log


def build_simgcd_runner(g, inputs, epochs):
    options = {
        'model.num_classes': 6,
        'model.head.hidden_channels': 20,
        'model.head.out_channels': 8,
        'model.losses.distill.warmup_epochs': 2,
        'optim_wrapper.optimizer.weight_decay': 0.05,
        'train_cfg.max_epochs': epochs,
    }
    return build_toy_runner('simgcd/simgcd_cars.py', IdentityBackbone, RecordedBatches(inputs, g, epochs), options)


def test_simgcd_optimizer_steps_match_the_reference():
    g = load_golden('simgcd_steps')
    runner, log = build_simgcd_runner(g, g['feats'], epochs=3)
    head = runner.model.head
    head.load_state_dict(convert_head_state(g, 'init.', 'prototypes'))

    first = RecordedBatches(g['feats'].to(get_device(), copy=True).requires_grad_(), g, 3)[0]
    close(head(first['inputs']), {'embeddings': g['proj0'], 'logits': g['logits0']})
    total = sum(runner.model(**first, mode='loss').values())
    to_features, *to_head = torch.autograd.grad(total, [first['inputs'], *head.parameters()])
    close(to_features, g['grad_feats0'])
    close(dict(zip(head.state_dict(), to_head, strict=True)), convert_head_state(g, 'grad0.', 'prototypes'))

    runner.train()
    close(torch.stack(log.losses), g['losses'])
    close(dict(head.state_dict()), convert_head_state(g, 'final.', 'prototypes'))


def test_simgcd_schedules_match_the_reference():
    g, steps = load_golden('simgcd_schedules'), load_golden('simgcd_steps')
    repeated = {key: steps[key][[0] * 200] for key in ('feats', 'labels', 'is_labelled')}
    runner, log = build_simgcd_runner(repeated, repeated['feats'], epochs=200)
    runner.train()
    close([learning_rates['lr'] for learning_rates in log.learning_rates], g['lr'].tolist())
    close(
        [SelfDistillationLoss().compute_teacher_temperature(epoch) for epoch in range(200)], g['teacher_temp'].tolist()
    )


def test_sptnet_optimizer_steps_match_the_reference():
    g = load_golden('sptnet_steps')
    options = {
        'model.num_classes': 5,
        'model.head.hidden_channels': 12,
        'model.head.out_channels': 6,
        'model.prompt.frame_width': 2,
        'model.losses.distill.warmup_epochs': 2,
        'optim_wrapper.optimizer.weight_decay': 0.05,
        'param_scheduler.prompt.warmup_steps': 4,
        'model.states.alternation.period': 3,
        'train_cfg.max_epochs': 2,
    }
    runner, log = build_toy_runner(
        'sptnet/sptnet_aircraft.py', ToyBackbone, RecordedBatches(g['images'].double(), g, 2), options
    )

    def get_reference_state(when):
        parts = {
            'head': convert_head_state(g, f'{when}.head.', 'prototypes'),
            'prompt': convert_prompt_state(g, f'{when}.prompt.'),
            'centring': {'mean': torch.zeros(runner.model.centring.mean.shape)},  # the authors do not center
            'backbone': {key: g[f'{when}.backbone.{key}'] for key in runner.model.backbone.state_dict()},
        }
        return {f'{part}.{key}': value for part, values in parts.items() for key, value in values.items()}

    runner.model.load_state_dict(get_reference_state('init'))
    runner.train()
    assert [phase == 'model' for phase in log.phases] == g['is_model_phase'].tolist()
    close([learning_rates['prompt.lr'] for learning_rates in log.learning_rates], g['lr_prompt'].tolist())
    close([learning_rates['model.lr'] for learning_rates in log.learning_rates], g['lr_model'].tolist())
    close(torch.stack(log.losses), g['losses'])
    close(dict(runner.model.state_dict()), get_reference_state('final'))
