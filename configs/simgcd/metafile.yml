# Every figure here is published, for the source given. None was measured with this package.
Collections:
  - Name: SimGCD
    Paper: {Title: 'Parametric Classification for Generalized Category Discovery: A Baseline Study'}
    README: configs/simgcd/README.md

Models:
  - Name: simgcd_cub
    In Collection: SimGCD
    Config: configs/simgcd/simgcd_cub.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: CUB-200-2011, Metrics: {All: 60.3, Old: 65.6, New: 57.7}}
  - Name: simgcd_cars
    In Collection: SimGCD
    Config: configs/simgcd/simgcd_cars.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 53.8, Old: 71.9, New: 45.0}}
  - Name: simgcd_aircraft
    In Collection: SimGCD
    Config: configs/simgcd/simgcd_aircraft.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: FGVC-Aircraft, Metrics: {All: 54.2, Old: 59.1, New: 51.8}}
  - Name: simgcd_herbarium19
    In Collection: SimGCD
    Config: configs/simgcd/simgcd_herbarium19.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Herbarium-19, Metrics: {All: 43.0, Old: 58.0, New: 35.1}}
  - Name: simgcd_cifar10
    In Collection: SimGCD
    Config: configs/simgcd/simgcd_cifar10.py
    Metadata: {Published in: 'README of CVMI-Lab/SimGCD'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-10, Metrics: {All: 97.1, Old: 95.1, New: 98.1}}
  - Name: simgcd_cifar100
    In Collection: SimGCD
    Config: configs/simgcd/simgcd_cifar100.py
    Metadata: {Published in: 'README of CVMI-Lab/SimGCD'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-100, Metrics: {All: 80.1, Old: 81.2, New: 77.8}}
  - Name: simgcd_imagenet100
    In Collection: SimGCD
    Config: configs/simgcd/simgcd_imagenet100.py
    Metadata: {Published in: 'README of CVMI-Lab/SimGCD'}
    Results:
      - {Task: Category Discovery, Dataset: ImageNet-100, Metrics: {All: 83.0, Old: 93.1, New: 77.9}}
