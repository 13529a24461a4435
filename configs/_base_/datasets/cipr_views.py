# CiPR's training views, where they differ from GCD's. A config selects one from `_base_.pop('cipr_views')`.
def _build_transform(name, **arguments):
    return dict(type=f'torchvision/{name}', **arguments)


def _build_random_apply(p, name, **arguments):
    return _build_transform('RandomApply', transforms=[_build_transform(name, **arguments)], p=p)


def _build_choice(transforms):
    return _build_transform('RandomChoice', transforms=list(transforms))


def _build_shift(left, top, right, bottom):
    paddings = [(left, top, right, bottom), (-right, -bottom, -left, -top)]
    return _build_transform('Compose', transforms=[_build_transform('Pad', padding=each) for each in paddings])


def _build_dino_view(blur_prob, solarize_prob):
    return [
        _build_transform('RandomResizedCrop', size=224, scale=(0.4, 1.0), interpolation=3),
        _build_transform('RandomHorizontalFlip'),
        _build_random_apply(0.8, 'ColorJitter', brightness=0.4, contrast=0.4, saturation=0.2, hue=0.1),
        _build_transform('RandomGrayscale', p=0.2),
        _build_random_apply(blur_prob, 'GaussianBlur', kernel_size=13, sigma=(0.1, 2.0)),
        _build_transform('RandomSolarize', threshold=128, p=solarize_prob),
    ]


_resize = _build_transform('Resize', size=(224, 224), interpolation=3)
_affine = _build_transform('RandomAffine', degrees=45, translate=(0.1, 0.1), shear=15, scale=(0.7, 0.875))
# The 16 operations of their RandAugment at magnitude 30. At torchvision's 30, many views are nearly constant.
_operations = [
    *(_build_transform(name, p=1) for name in ('RandomAutocontrast', 'RandomEqualize', 'RandomInvert', 'RandomInvert')),
    *(_build_transform('ColorJitter', **{name: (1.9, 1.9)}) for name in ('brightness', 'contrast', 'saturation')),
    _build_transform('RandomAdjustSharpness', sharpness_factor=1.9, p=1),
    _build_transform('RandomPosterize', bits=4, p=1),
    _build_transform('Identity'),
    _build_transform('RandomErasing', p=1, scale=(0.005, 0.005), ratio=(1, 1), value=120),
    _build_choice(_build_transform('RandomRotation', degrees=(angle, angle)) for angle in (-30, 30)),
    _build_choice(_build_transform('RandomAffine', degrees=0, shear=(angle, angle)) for angle in (-17, 17)),
    _build_choice(_build_transform('RandomAffine', degrees=0, shear=(0, 0, angle, angle)) for angle in (-17, 17)),
    _build_choice([_build_shift(100, 0, 0, 0), _build_shift(0, 0, 100, 0)]),
    _build_choice([_build_shift(0, 100, 0, 0), _build_shift(0, 0, 0, 100)]),
]
cipr_views = dict(
    cub=[[_resize, _affine]] * 2,
    cars=[
        [
            *[_build_choice(_operations)] * 2,
            dict(_resize, interpolation=2),
            _build_transform('RandomCrop', size=224, padding=4),
            _build_transform('RandomHorizontalFlip'),
        ]
    ]
    * 2,
    generic=[_build_dino_view(1.0, 0.0), _build_dino_view(0.1, 0.2)],
)
