# Every figure here is published, for the source given. None was measured with this package.
Collections:
  - Name: RS+
    Paper: {Title: 'Automatically Discovering and Learning New Visual Categories with Ranking Statistics'}
    README: configs/rankstats/README.md

Models:
  - Name: rankstats_cub
    In Collection: RS+
    Config: configs/rankstats/rankstats_cub.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: CUB-200-2011, Metrics: {All: 33.3, Old: 51.6, New: 24.2}}
  - Name: rankstats_cars
    In Collection: RS+
    Config: configs/rankstats/rankstats_cars.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 28.3, Old: 61.8, New: 12.1}}
  - Name: rankstats_aircraft
    In Collection: RS+
    Config: configs/rankstats/rankstats_aircraft.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: FGVC-Aircraft, Metrics: {All: 26.9, Old: 36.4, New: 22.2}}
  - Name: rankstats_herbarium19
    In Collection: RS+
    Config: configs/rankstats/rankstats_herbarium19.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Herbarium-19, Metrics: {All: 27.9, Old: 55.8, New: 12.8}}
  - Name: rankstats_cifar10
    In Collection: RS+
    Config: configs/rankstats/rankstats_cifar10.py
    Metadata: {Published in: 'SimGCD paper, Table 3'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-10, Metrics: {All: 46.8, Old: 19.2, New: 60.5}}
  - Name: rankstats_cifar100
    In Collection: RS+
    Config: configs/rankstats/rankstats_cifar100.py
    Metadata: {Published in: 'SimGCD paper, Table 3'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-100, Metrics: {All: 58.2, Old: 77.6, New: 19.3}}
  - Name: rankstats_imagenet100
    In Collection: RS+
    Config: configs/rankstats/rankstats_imagenet100.py
    Metadata: {Published in: 'SimGCD paper, Table 3'}
    Results:
      - {Task: Category Discovery, Dataset: ImageNet-100, Metrics: {All: 37.1, Old: 61.6, New: 24.8}}
