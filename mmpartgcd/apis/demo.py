"""Category discovery on synthetic birds, which requires no dataset download."""

from pathlib import Path
from typing import Any

from ..datasets import draw_birds
from .config import load_config
from .figures import draw_figure
from .training import train
from .work_directory import find_last_checkpoint


def run_demo(output_directory: str | Path, options: dict[str, Any] | None = None) -> str:
    """Generate synthetic birds, train APL on them and save part overlays in ``output_directory``. Return a summary."""
    output_directory = Path(output_directory)
    options = {'default_hooks.view_bank.root': str(output_directory / 'banks')} | (options or {})
    data_root = draw_birds(output_directory / 'birds')
    cfg = load_config('demo/apl_drawn_birds.py', data_root, output_directory / 'train', options=options)
    print('Training APL on synthetic birds: 8 species, of which 4 are known and half labelled.', flush=True)
    metrics = train(cfg, overwrite=True)
    checkpoint, figure_path = find_last_checkpoint(cfg.work_dir), output_directory / 'parts.png'
    assert checkpoint is not None
    draw_figure('overlays', cfg, checkpoint, figure_path)
    return (
        f'Accuracy on the unlabelled synthetic birds: all {metrics["gcd/all"]:.1f}%, '
        f'known species {metrics["gcd/old"]:.1f}%, novel species {metrics["gcd/new"]:.1f}%\n'
        f'Agreement of the parts with the keypoints (NMI): {metrics["parts/nmi"]:.1f}\n'
        f'Part overlays: {figure_path}'
    )
