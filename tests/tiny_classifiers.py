"""Overrides that shrink any ``PartClassifier`` config."""

TINY_RESNET = dict(model_name='resnet10t', pretrained=False, channels=(8, 16, 8, 8), out_indices=(1, 2))
TINY_VGG = dict(model_name='vgg11', pretrained=False, mlp_ratio=0.001)


def _add_key_prefix(prefix, options):
    return {f'{prefix}.{key}': value for key, value in options.items()}


def _build_backbone_options(cfg, vit):
    """Return the backbone overrides and the neck's input width. The ResNet's first stages give larger maps."""
    if cfg.type == 'mmpartgcd.VGGFeatures':
        return dict(TINY_VGG, layers=['relu1_1']), 64
    if cfg.type == 'mmpartgcd.ViTKeys':
        return dict(vit, stride=2, heads=None), 24
    if 'vit' in cfg.model_name:
        return dict(vit, reg_tokens=4, trainable_patterns=['*']), 24
    return dict(TINY_RESNET, trainable_patterns=['*']), 16


def _build_model_options(model, vit):
    backbone, width = _build_backbone_options(model.backbone, vit)
    neck, options = model.neck.type.removeprefix('mmpartgcd.'), _add_key_prefix('backbone', backbone)
    if neck == 'PartPrototypeNeck':
        width = 24  # both of the ResNet's stages
        if model.get('losses', {}).get('equivariance', True):
            options['losses.equivariance.max_shift'] = 4
    elif neck == 'RegionGroupingNeck':
        options['losses.shaping.radius'] = 1
    elif neck == 'DeepLabNeck':
        options |= _add_key_prefix('neck', dict(last_channels=None, dilations=(1, 2), upsample_factor=2))
    elif neck == 'CosegmentationNeck':
        options |= {
            'refiner': None,
            **_add_key_prefix('neck', dict(sample_stride=40, elbow_ratio=0.7, min_saliency=0.3, min_vote_fraction=0.1)),
        }
    if 'in_channels' in model.neck:
        options['neck.in_channels'] = width
    if 'head' in model:
        options['head.in_channels'] = 2 * width if neck == 'RegionGroupingNeck' else width
    if 'describer' in model:
        options |= _add_key_prefix('describer', dict(TINY_VGG, layers=['relu1_1', 'relu2_1']))
    if 'semantic' in (model.get('losses') or {}):
        options['losses.semantic.in_channels'] = 64 + 128
    return options


def build_tiny_classifier_options(cfg, vit, loaders):
    options = _add_key_prefix('model', _build_model_options(cfg.model, vit)) | {
        'train_cfg.max_epochs': min(2, cfg.train_cfg.max_epochs)
    }
    if 'num_draws' in cfg.train_dataloader.sampler:
        options['train_dataloader.sampler.num_draws'] = 16
    for loader in loaders:
        dataset = cfg[loader].dataset
        passes = {
            f'more_passes.{name}.': changes for name, changes in dataset.get('more_passes', {}).items() if changes
        }
        for prefix, owner in {'': dataset, **passes}.items():
            sized = [index for index, step in enumerate(owner.get('pipeline', [])) if 'size' in step]
            options |= {f'{loader}.dataset.{prefix}pipeline.{index}.size': 32 for index in sized}
    return options
