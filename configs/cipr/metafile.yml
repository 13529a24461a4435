# Every figure here is published, for the source given. None was measured with this package.
Collections:
  - Name: CiPR
    Paper: {Title: 'CiPR: An Efficient Framework with Cross-instance Positive Relations for Generalized Category Discovery'}
    README: configs/cipr/README.md

Models:
  - Name: cipr_cub
    In Collection: CiPR
    Config: configs/cipr/cipr_cub.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: CUB-200-2011, Metrics: {All: 57.1, Old: 58.7, New: 55.6}}
  - Name: cipr_cars
    In Collection: CiPR
    Config: configs/cipr/cipr_cars.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 47.0, Old: 61.5, New: 40.1}}
  - Name: cipr_cifar10
    In Collection: CiPR
    Config: configs/cipr/cipr_cifar10.py
    Metadata: {Published in: 'HypCD (arXiv 2504.06120)'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-10, Metrics: {All: 97.7, Old: 97.5, New: 97.7}}
  - Name: cipr_cifar100
    In Collection: CiPR
    Config: configs/cipr/cipr_cifar100.py
    Metadata: {Published in: 'HypCD (arXiv 2504.06120)'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-100, Metrics: {All: 81.5, Old: 82.4, New: 79.7}}
  - Name: cipr_imagenet100
    In Collection: CiPR
    Config: configs/cipr/cipr_imagenet100.py
    Metadata: {Published in: 'HypCD (arXiv 2504.06120)'}
    Results:
      - {Task: Category Discovery, Dataset: ImageNet-100, Metrics: {All: 80.5, Old: 84.9, New: 78.3}}
