# Every figure here is published, for the source given. None was measured with this package.
Collections:
  - Name: DCCL
    Paper: {Title: 'Dynamic Conceptional Contrastive Learning for Generalized Category Discovery'}
    README: configs/dccl/README.md

Models:
  - Name: dccl_cub
    In Collection: DCCL
    Config: configs/dccl/dccl_cub.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: CUB-200-2011, Metrics: {All: 63.5, Old: 60.8, New: 64.9}}
  - Name: dccl_cars
    In Collection: DCCL
    Config: configs/dccl/dccl_cars.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 43.1, Old: 55.7, New: 36.2}}
  - Name: dccl_cifar10
    In Collection: DCCL
    Config: configs/dccl/dccl_cifar10.py
    Metadata: {Published in: 'HypCD (arXiv 2504.06120)'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-10, Metrics: {All: 96.3, Old: 96.5, New: 96.9}}
  - Name: dccl_cifar100
    In Collection: DCCL
    Config: configs/dccl/dccl_cifar100.py
    Metadata: {Published in: 'HypCD (arXiv 2504.06120)'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-100, Metrics: {All: 75.3, Old: 76.8, New: 70.2}}
  - Name: dccl_imagenet100
    In Collection: DCCL
    Config: configs/dccl/dccl_imagenet100.py
    Metadata: {Published in: 'HypCD (arXiv 2504.06120)'}
    Results:
      - {Task: Category Discovery, Dataset: ImageNet-100, Metrics: {All: 80.5, Old: 90.5, New: 76.2}}
