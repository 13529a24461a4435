# Every figure here is published, for the source given. None was measured with this package.
Collections:
  - Name: InfoSieve
    Paper: {Title: 'Learn to Categorize or Categorize to Learn? Self-Coding for Generalized Category Discovery'}
    README: configs/infosieve/README.md

Models:
  - Name: infosieve_cub
    In Collection: InfoSieve
    Config: configs/infosieve/infosieve_cub.py
    Metadata: {Published in: 'HypCD (arXiv 2504.06120)'}
    Results:
      - {Task: Category Discovery, Dataset: CUB-200-2011, Metrics: {All: 69.4, Old: 77.9, New: 65.2}}
  - Name: infosieve_cars
    In Collection: InfoSieve
    Config: configs/infosieve/infosieve_cars.py
    Metadata: {Published in: 'HypCD (arXiv 2504.06120)'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 55.7, Old: 74.8, New: 46.4}}
  - Name: infosieve_aircraft
    In Collection: InfoSieve
    Config: configs/infosieve/infosieve_aircraft.py
    Metadata: {Published in: 'HypCD (arXiv 2504.06120)'}
    Results:
      - {Task: Category Discovery, Dataset: FGVC-Aircraft, Metrics: {All: 56.3, Old: 63.7, New: 52.5}}
  - Name: infosieve_herbarium19
    In Collection: InfoSieve
    Config: configs/infosieve/infosieve_herbarium19.py
    Metadata: {Published in: 'HypCD (arXiv 2504.06120)'}
    Results:
      - {Task: Category Discovery, Dataset: Herbarium-19, Metrics: {All: 40.3, Old: 59.0, New: 30.2}}
  - Name: infosieve_cifar10
    In Collection: InfoSieve
    Config: configs/infosieve/infosieve_cifar10.py
    Metadata: {Published in: 'APL paper, Table 2, and HypCD (arXiv 2504.06120)'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-10, Metrics: {All: 94.8, Old: 97.7, New: 93.4}}
  - Name: infosieve_cifar100
    In Collection: InfoSieve
    Config: configs/infosieve/infosieve_cifar100.py
    Metadata: {Published in: 'APL paper, Table 2, and HypCD (arXiv 2504.06120)'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-100, Metrics: {All: 78.3, Old: 82.2, New: 70.5}}
  - Name: infosieve_imagenet100
    In Collection: InfoSieve
    Config: configs/infosieve/infosieve_imagenet100.py
    Metadata: {Published in: 'APL paper, Table 2, and HypCD (arXiv 2504.06120)'}
    Results:
      - {Task: Category Discovery, Dataset: ImageNet-100, Metrics: {All: 80.5, Old: 93.8, New: 73.8}}
