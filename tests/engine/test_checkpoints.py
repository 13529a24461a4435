import functools
import http.server
import threading
from pathlib import Path

import pytest
import torch

from mmpartgcd.apis import evaluate, train
from mmpartgcd.apis.training import build_runner
from mmpartgcd.models.backbones import SplitViT
from mmpartgcd.models.losses import InfoNCELoss
from mmpartgcd.utils.errors import InputError
from mmpartgcd.utils.files import write_atomically
from tests.support import TINY_VIT, close, read_state_dict, tiny

CONFIG = 'simgcd/simgcd_cub.py'


class Payload:
    def __reduce__(self):
        return Path.touch, (Path('ran'),)


@pytest.fixture
def trained_checkpoint(birds):
    train(tiny(CONFIG, birds, 'first'))
    return Path('first/epoch_2.pth')


def test_no_loader_executes_a_pickle(birds):
    torch.save({'state_dict': {}, 'meta': Payload()}, 'bad.pth')
    server = http.server.HTTPServer(('127.0.0.1', 0), functools.partial(http.server.SimpleHTTPRequestHandler))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for load in (
        lambda: evaluate(tiny(CONFIG, birds, 'work'), 'bad.pth'),
        lambda: train(tiny(CONFIG, birds, 'work'), resume='bad.pth'),
        lambda: train(tiny(CONFIG, birds, 'work', load_from='bad.pth')),
        lambda: SplitViT(**TINY_VIT | {'pretrained': 'bad.pth'}),
        lambda: evaluate(tiny(CONFIG, birds, 'work'), f'http://127.0.0.1:{server.server_port}/bad.pth'),
    ):
        with pytest.raises(InputError, match=r'bad\.pth'):
            load()
    server.shutdown()
    assert not Path('ran').exists()


def test_resuming_does_not_execute_an_embedded_config(birds, trained_checkpoint):
    checkpoint = torch.load(trained_checkpoint)
    checkpoint['meta']['config'] = 'open("ran", "w").close()'
    torch.save(checkpoint, trained_checkpoint)
    assert 'gcd/all' in train(tiny(CONFIG, birds, 'first'), resume=True)
    assert not Path('ran').exists()


def test_checkpoints_of_the_stock_hook_load(birds):
    metrics = train(tiny(CONFIG, birds, 'stock', **{'default_hooks.checkpoint.type': 'CheckpointHook'}))
    assert evaluate(tiny(CONFIG, birds, 'work'), 'stock/epoch_2.pth') == metrics


def test_incompatible_checkpoints_are_rejected(birds, trained_checkpoint):
    Path('truncated.pth').write_bytes(trained_checkpoint.read_bytes()[:2000])
    torch.save({'state_dict': read_state_dict(trained_checkpoint), 'meta': {'mmpartgcd_format': 99}}, 'newer.pth')
    for cfg, checkpoint, message in [
        (tiny('apl/simgcd_cub.py', birds, 'work'), trained_checkpoint, r'missing, such as neck\.queries'),
        (
            tiny(CONFIG, birds, 'work', **{'model.num_classes': 9}),
            trained_checkpoint,
            r'\(6, 24\) instead of \(9, 24\)',
        ),
        (tiny(CONFIG, birds, 'work'), 'truncated.pth', 'damaged'),
        (tiny(CONFIG, birds, 'work'), 'newer.pth', 'Upgrade'),
        (tiny(CONFIG, birds, 'work'), 'none.pth', 'no checkpoint at'),
    ]:
        with pytest.raises(InputError, match=message):
            evaluate(cfg, checkpoint)


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'train_cfg.max_epochs': 5}, 'schedule of 2 epochs'),
        ({'train_dataloader.batch_size': 16}, 'an epoch now has 2 iterations'),
        ({'randomness.seed': 1}, 'the seed was 0, is 1'),
        ({'train_dataloader.dataset.known': 0.5, 'model.num_classes': 6}, 'other classes'),
    ],
)
def test_checkpoint_without_a_run_record_is_validated(birds, trained_checkpoint, options, message):
    checkpoint = torch.load(trained_checkpoint)
    del checkpoint['meta']['mmpartgcd_run']  # as version 0.1 wrote it
    torch.save(checkpoint, trained_checkpoint)
    with pytest.raises(InputError, match=message):
        train(tiny(CONFIG, birds, 'first', **options), resume=True)


@pytest.mark.parametrize(
    ('name', 'compute_invalid_loss'),
    [
        ('loss', lambda embeddings: embeddings.sum() * torch.nan),
        ('gradient', lambda embeddings: (0 * embeddings).sum().sqrt()),
    ],
)
def test_non_finite_step_modifies_neither_weights_nor_checkpoints(birds, monkeypatch, name, compute_invalid_loss):
    runner, forward = build_runner(tiny(CONFIG, birds, 'work')), InfoNCELoss.forward

    def patched_forward(self, embeddings):
        return compute_invalid_loss(embeddings) if runner.epoch == 1 else forward(self, embeddings)

    monkeypatch.setattr(InfoNCELoss, 'forward', patched_forward)
    with pytest.raises(InputError, match=f'The {name} is not finite at step 6'):
        runner.train()
    assert [path.name for path in Path('work').glob('*.pth')] == ['epoch_1.pth']
    close(dict(runner.model.state_dict()), dict(read_state_dict('work/epoch_1.pth')), 0)


def test_failed_write_preserves_the_existing_file(tmp_path):
    Path('file').write_text('old')
    with pytest.raises(InputError, match='No space'), write_atomically('file') as file:
        file.write(b'new')
        raise OSError(28, 'No space left on device')
    assert [path.read_text() for path in tmp_path.iterdir()] == ['old']


def test_sptnet_rejects_an_invalid_first_stage(birds, trained_checkpoint):
    train(tiny('kmeans/kmeans_cub.py', birds, 'frozen'))
    torch.save(read_state_dict(trained_checkpoint), 'weights_only.pth')
    for config, options, message in [
        ('sptnet/sptnet_cub.py', {'load_from': 'first/epoch_1.pth'}, 'not the last checkpoint'),
        ('sptnet/sptnet_cub.py', {'load_from': 'frozen/epoch_1.pth'}, 'not the last checkpoint'),
        ('sptnet/sptnet_cub.py', {'load_from': 'weights_only.pth'}, 'not the last checkpoint'),
        (
            'sptnet/sptnet_cub.py',
            {'load_from': str(trained_checkpoint), 'train_dataloader.dataset.known': 0.5},
            'other classes',
        ),
        ('apl/sptnet_cub.py', {'load_from': str(trained_checkpoint)}, 'does not match'),
    ]:
        with pytest.raises(InputError, match=message):
            train(tiny(config, birds, 'work', **options))
    with pytest.raises(InputError, match='requires a trained model'):
        build_runner(tiny('sptnet/sptnet_cub.py', birds, 'work')).train()


def test_sptnet_initializes_from_a_simgcd_checkpoint(birds, trained_checkpoint):
    train(
        tiny(
            'sptnet/sptnet_cub.py',
            birds,
            'work',
            load_from=str(trained_checkpoint),
            **{'optim_wrapper.optimizer.lr': 0.0},
        )
    )
    assert not Path('work/first_stage').exists()
    final = read_state_dict('work/epoch_2.pth')
    close(
        {name: final[name] for name in read_state_dict(trained_checkpoint)},
        dict(read_state_dict(trained_checkpoint)),
        0,
    )
