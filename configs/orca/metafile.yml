# Every figure here is published, for the source given. None was measured with this package.
Collections:
  - Name: ORCA
    Paper: {Title: 'Open-World Semi-Supervised Learning'}
    README: configs/orca/README.md

Models:
  - Name: orca_cub
    In Collection: ORCA
    Config: configs/orca/orca_cub.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: CUB-200-2011, Metrics: {All: 35.3, Old: 45.6, New: 30.2}}
  - Name: orca_cars
    In Collection: ORCA
    Config: configs/orca/orca_cars.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 23.5, Old: 50.1, New: 10.7}}
  - Name: orca_aircraft
    In Collection: ORCA
    Config: configs/orca/orca_aircraft.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: FGVC-Aircraft, Metrics: {All: 22.0, Old: 31.8, New: 17.1}}
  - Name: orca_herbarium19
    In Collection: ORCA
    Config: configs/orca/orca_herbarium19.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Herbarium-19, Metrics: {All: 20.9, Old: 30.9, New: 15.5}}
  - Name: orca_cifar10
    In Collection: ORCA
    Config: configs/orca/orca_cifar10.py
    Metadata: {Published in: 'SimGCD paper, Table 3'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-10, Metrics: {All: 81.8, Old: 86.2, New: 79.6}}
  - Name: orca_cifar100
    In Collection: ORCA
    Config: configs/orca/orca_cifar100.py
    Metadata: {Published in: 'SimGCD paper, Table 3'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-100, Metrics: {All: 69.0, Old: 77.4, New: 52.0}}
  - Name: orca_imagenet100
    In Collection: ORCA
    Config: configs/orca/orca_imagenet100.py
    Metadata: {Published in: 'SimGCD paper, Table 3'}
    Results:
      - {Task: Category Discovery, Dataset: ImageNet-100, Metrics: {All: 73.5, Old: 92.6, New: 63.9}}
