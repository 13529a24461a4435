# Every figure here is published, for the source given. None was measured with this package.
Collections:
  - Name: CURE
    Paper: {Title: 'CURE: Consistency-under-Unified Semantic Regularization for Generalized Category Discovery'}
    README: configs/cure/README.md

Models:
  - Name: cure_cub
    In Collection: CURE
    Config: configs/cure/cure_cub.py
    Metadata: {Published in: 'byw212/CURE at ca9a902'}
    Results:
      - {Task: Category Discovery, Dataset: CUB-200-2011, Metrics: {All: 75.2, Old: 75.5, New: 75.1}}
  - Name: cure_cars
    In Collection: CURE
    Config: configs/cure/cure_cars.py
    Metadata: {Published in: 'byw212/CURE at ca9a902'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 68.7, Old: 80.8, New: 63.0}}
