# Every figure here is published, for the source given. None was measured with this package.
Collections:
  - Name: SelEx
    Paper: {Title: 'SelEx: Self-Expertise in Fine-Grained Generalized Category Discovery'}
    README: configs/selex/README.md

Models:
  - Name: selex_cub
    In Collection: SelEx
    Config: configs/selex/selex_cub.py
    Metadata: {Published in: 'README of SarahRastegar/SelEx, corrected in November 2026'}
    Results:
      - {Task: Category Discovery, Dataset: CUB-200-2011, Metrics: {All: 71.7, Old: 75.0, New: 70.0}}
  - Name: selex_cars
    In Collection: SelEx
    Config: configs/selex/selex_cars.py
    Metadata: {Published in: 'README of SarahRastegar/SelEx, corrected in November 2026'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 58.9, Old: 77.9, New: 49.7}}
  - Name: selex_aircraft
    In Collection: SelEx
    Config: configs/selex/selex_aircraft.py
    Metadata: {Published in: 'README of SarahRastegar/SelEx, corrected in November 2026'}
    Results:
      - {Task: Category Discovery, Dataset: FGVC-Aircraft, Metrics: {All: 58.6, Old: 67.0, New: 54.4}}
  - Name: selex_herbarium19
    In Collection: SelEx
    Config: configs/selex/selex_herbarium19.py
    Metadata: {Published in: 'README of SarahRastegar/SelEx, corrected in November 2026'}
    Results:
      - {Task: Category Discovery, Dataset: Herbarium-19, Metrics: {All: 40.6, Old: 54.8, New: 32.9}}
  - Name: selex_cifar10
    In Collection: SelEx
    Config: configs/selex/selex_cifar10.py
    Metadata: {Published in: 'APL paper, Table 2, and HypCD (arXiv 2504.06120)'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-10, Metrics: {All: 95.9, Old: 98.1, New: 94.8}}
  - Name: selex_cifar100
    In Collection: SelEx
    Config: configs/selex/selex_cifar100.py
    Metadata: {Published in: 'APL paper, Table 2, and HypCD (arXiv 2504.06120)'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-100, Metrics: {All: 82.3, Old: 85.3, New: 76.3}}
  - Name: selex_imagenet100
    In Collection: SelEx
    Config: configs/selex/selex_imagenet100.py
    Metadata: {Published in: 'APL paper, Table 2, and HypCD (arXiv 2504.06120)'}
    Results:
      - {Task: Category Discovery, Dataset: ImageNet-100, Metrics: {All: 83.1, Old: 93.6, New: 77.8}}
  - Name: selex_dinov2_cub
    In Collection: SelEx
    Config: configs/selex/selex_dinov2_cub.py
    Metadata: {Published in: 'README of SarahRastegar/SelEx, corrected in November 2026'}
    Results:
      - {Task: Category Discovery, Dataset: CUB-200-2011, Metrics: {All: 83.5, Old: 85.6, New: 82.5}}
  - Name: selex_dinov2_cars
    In Collection: SelEx
    Config: configs/selex/selex_dinov2_cars.py
    Metadata: {Published in: 'README of SarahRastegar/SelEx, corrected in November 2026'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 79.1, Old: 93.4, New: 72.2}}
  - Name: selex_dinov2_aircraft
    In Collection: SelEx
    Config: configs/selex/selex_dinov2_aircraft.py
    Metadata: {Published in: 'README of SarahRastegar/SelEx, corrected in November 2026'}
    Results:
      - {Task: Category Discovery, Dataset: FGVC-Aircraft, Metrics: {All: 77.2, Old: 82.5, New: 74.6}}
  - Name: selex_dinov2_herbarium19
    In Collection: SelEx
    Config: configs/selex/selex_dinov2_herbarium19.py
    Metadata: {Published in: 'README of SarahRastegar/SelEx, corrected in November 2026'}
    Results:
      - {Task: Category Discovery, Dataset: Herbarium-19, Metrics: {All: 50.9, Old: 67.6, New: 41.9}}
