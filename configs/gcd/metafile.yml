# Every figure here is published, for the source given. None was measured with this package.
Collections:
  - Name: GCD
    Paper: {Title: 'Generalized Category Discovery'}
    README: configs/gcd/README.md

Models:
  - Name: gcd_cub
    In Collection: GCD
    Config: configs/gcd/gcd_cub.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: CUB-200-2011, Metrics: {All: 51.3, Old: 56.6, New: 48.7}}
  - Name: gcd_cars
    In Collection: GCD
    Config: configs/gcd/gcd_cars.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 39.0, Old: 57.6, New: 29.9}}
  - Name: gcd_aircraft
    In Collection: GCD
    Config: configs/gcd/gcd_aircraft.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: FGVC-Aircraft, Metrics: {All: 45.0, Old: 41.1, New: 46.9}}
  - Name: gcd_herbarium19
    In Collection: GCD
    Config: configs/gcd/gcd_herbarium19.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Herbarium-19, Metrics: {All: 35.4, Old: 51.0, New: 27.0}}
  - Name: gcd_cifar100
    In Collection: GCD
    Config: configs/gcd/gcd_cifar100.py
    Metadata: {Published in: 'README of sgvaze/generalized-category-discovery'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-100, Metrics: {All: 70.8, Old: 77.6, New: 57.0}}
