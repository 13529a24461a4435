# Every figure here is published, for the source given. None was measured with this package.
Collections:
  - Name: UNO+
    Paper: {Title: 'A Unified Objective for Novel Class Discovery'}
    README: configs/uno/README.md

Models:
  - Name: uno_cub
    In Collection: UNO+
    Config: configs/uno/uno_cub.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: CUB-200-2011, Metrics: {All: 35.1, Old: 49.0, New: 28.1}}
  - Name: uno_cars
    In Collection: UNO+
    Config: configs/uno/uno_cars.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 35.5, Old: 70.5, New: 18.6}}
  - Name: uno_aircraft
    In Collection: UNO+
    Config: configs/uno/uno_aircraft.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: FGVC-Aircraft, Metrics: {All: 40.3, Old: 56.4, New: 32.2}}
  - Name: uno_herbarium19
    In Collection: UNO+
    Config: configs/uno/uno_herbarium19.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Herbarium-19, Metrics: {All: 28.3, Old: 53.7, New: 14.7}}
  - Name: uno_cifar10
    In Collection: UNO+
    Config: configs/uno/uno_cifar10.py
    Metadata: {Published in: 'SimGCD paper, Table 3'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-10, Metrics: {All: 68.6, Old: 98.3, New: 53.8}}
  - Name: uno_cifar100
    In Collection: UNO+
    Config: configs/uno/uno_cifar100.py
    Metadata: {Published in: 'SimGCD paper, Table 3'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-100, Metrics: {All: 69.5, Old: 80.6, New: 47.2}}
  - Name: uno_imagenet100
    In Collection: UNO+
    Config: configs/uno/uno_imagenet100.py
    Metadata: {Published in: 'SimGCD paper, Table 3'}
    Results:
      - {Task: Category Discovery, Dataset: ImageNet-100, Metrics: {All: 70.3, Old: 95.0, New: 57.9}}
