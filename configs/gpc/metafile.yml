# Every figure here is published, for the source given. None was measured with this package.
Collections:
  - Name: GPC
    Paper: {Title: 'Learning Semi-supervised Gaussian Mixture Models for Generalized Category Discovery'}
    README: configs/gpc/README.md

Models:
  - Name: gpc_cub
    In Collection: GPC
    Config: configs/gpc/gpc_cub.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: CUB-200-2011, Metrics: {All: 52.0, Old: 55.5, New: 47.5}}
  - Name: gpc_cars
    In Collection: GPC
    Config: configs/gpc/gpc_cars.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 38.2, Old: 58.9, New: 27.4}}
  - Name: gpc_aircraft
    In Collection: GPC
    Config: configs/gpc/gpc_aircraft.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: FGVC-Aircraft, Metrics: {All: 43.3, Old: 40.7, New: 44.8}}
  - Name: gpc_cifar10
    In Collection: GPC
    Config: configs/gpc/gpc_cifar10.py
    Metadata: {Published in: 'HypCD (arXiv 2504.06120)'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-10, Metrics: {All: 90.6, Old: 97.6, New: 87.0}}
  - Name: gpc_cifar100
    In Collection: GPC
    Config: configs/gpc/gpc_cifar100.py
    Metadata: {Published in: 'HypCD (arXiv 2504.06120)'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-100, Metrics: {All: 75.4, Old: 84.6, New: 60.1}}
  - Name: gpc_imagenet100
    In Collection: GPC
    Config: configs/gpc/gpc_imagenet100.py
    Metadata: {Published in: 'HypCD (arXiv 2504.06120)'}
    Results:
      - {Task: Category Discovery, Dataset: ImageNet-100, Metrics: {All: 75.3, Old: 93.4, New: 66.7}}
