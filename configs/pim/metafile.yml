# Every figure here is published, for the source given. None was measured with this package.
Collections:
  - Name: PIM
    Paper: {Title: 'Parametric Information Maximization for Generalized Category Discovery'}
    README: configs/pim/README.md

Models:
  - Name: pim_cub
    In Collection: PIM
    Config: configs/pim/pim_cub.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: CUB-200-2011, Metrics: {All: 62.7, Old: 75.7, New: 56.2}}
  - Name: pim_cars
    In Collection: PIM
    Config: configs/pim/pim_cars.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 43.1, Old: 66.9, New: 31.6}}
  - Name: pim_herbarium19
    In Collection: PIM
    Config: configs/pim/pim_herbarium19.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Herbarium-19, Metrics: {All: 42.3, Old: 56.1, New: 34.8}}
  - Name: pim_cifar10
    In Collection: PIM
    Config: configs/pim/pim_cifar10.py
    Metadata: {Published in: 'HypCD (arXiv 2504.06120)'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-10, Metrics: {All: 94.7, Old: 97.4, New: 93.3}}
  - Name: pim_cifar100
    In Collection: PIM
    Config: configs/pim/pim_cifar100.py
    Metadata: {Published in: 'HypCD (arXiv 2504.06120)'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-100, Metrics: {All: 78.3, Old: 84.2, New: 66.5}}
  - Name: pim_imagenet100
    In Collection: PIM
    Config: configs/pim/pim_imagenet100.py
    Metadata: {Published in: 'HypCD (arXiv 2504.06120)'}
    Results:
      - {Task: Category Discovery, Dataset: ImageNet-100, Metrics: {All: 83.1, Old: 95.3, New: 77.0}}
