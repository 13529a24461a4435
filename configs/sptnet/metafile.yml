# Every figure here is published, for the source given. None was measured with this package.
Collections:
  - Name: SPTNet
    Paper: {Title: 'SPTNet: An Efficient Alternative Framework for Generalized Category Discovery with Spatial Prompt Tuning'}
    README: configs/sptnet/README.md

Models:
  - Name: sptnet_cub
    In Collection: SPTNet
    Config: configs/sptnet/sptnet_cub.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: CUB-200-2011, Metrics: {All: 65.8, Old: 68.8, New: 65.1}}
  - Name: sptnet_cars
    In Collection: SPTNet
    Config: configs/sptnet/sptnet_cars.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 59.0, Old: 79.2, New: 49.3}}
  - Name: sptnet_aircraft
    In Collection: SPTNet
    Config: configs/sptnet/sptnet_aircraft.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: FGVC-Aircraft, Metrics: {All: 59.3, Old: 61.8, New: 58.1}}
  - Name: sptnet_herbarium19
    In Collection: SPTNet
    Config: configs/sptnet/sptnet_herbarium19.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Herbarium-19, Metrics: {All: 43.4, Old: 58.7, New: 35.2}}
  - Name: sptnet_cifar10
    In Collection: SPTNet
    Config: configs/sptnet/sptnet_cifar10.py
    Metadata: {Published in: 'README of Visual-AI/SPTNet'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-10, Metrics: {All: 97.3, Old: 95.0, New: 98.6}}
  - Name: sptnet_cifar100
    In Collection: SPTNet
    Config: configs/sptnet/sptnet_cifar100.py
    Metadata: {Published in: 'README of Visual-AI/SPTNet'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-100, Metrics: {All: 81.3, Old: 84.3, New: 75.6}}
  - Name: sptnet_imagenet100
    In Collection: SPTNet
    Config: configs/sptnet/sptnet_imagenet100.py
    Metadata: {Published in: 'README of Visual-AI/SPTNet'}
    Results:
      - {Task: Category Discovery, Dataset: ImageNet-100, Metrics: {All: 85.4, Old: 93.2, New: 81.4}}
