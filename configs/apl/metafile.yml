# Every figure here is published, for the source given. None was measured with this package.
Collections:
  - Name: APL
    Paper: {Title: 'Adaptive Part Learning for Fine-Grained Generalized Category Discovery: A Plug-and-Play Enhancement'}
    README: configs/apl/README.md

Models:
  - Name: apl-simgcd_cub
    In Collection: APL
    Config: configs/apl/simgcd_cub.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: CUB-200-2011, Metrics: {All: 64.5, Old: 68.1, New: 62.1}}
  - Name: apl-simgcd_cars
    In Collection: APL
    Config: configs/apl/simgcd_cars.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 60.1, Old: 77.6, New: 51.2}}
  - Name: apl-simgcd_aircraft
    In Collection: APL
    Config: configs/apl/simgcd_aircraft.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: FGVC-Aircraft, Metrics: {All: 56.6, Old: 60.2, New: 54.8}}
  - Name: apl-simgcd_herbarium19
    In Collection: APL
    Config: configs/apl/simgcd_herbarium19.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Herbarium-19, Metrics: {All: 44.9, Old: 58.1, New: 37.9}}
  - Name: apl-simgcd_cifar10
    In Collection: APL
    Config: configs/apl/simgcd_cifar10.py
    Metadata: {Published in: 'APL paper, Table 2'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-10, Metrics: {All: 97.1, New: 98.2}}
  - Name: apl-simgcd_cifar100
    In Collection: APL
    Config: configs/apl/simgcd_cifar100.py
    Metadata: {Published in: 'APL paper, Table 2'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-100, Metrics: {All: 80.9, New: 79.5}}
  - Name: apl-simgcd_imagenet100
    In Collection: APL
    Config: configs/apl/simgcd_imagenet100.py
    Metadata: {Published in: 'APL paper, Table 2'}
    Results:
      - {Task: Category Discovery, Dataset: ImageNet-100, Metrics: {All: 83.2, New: 78.5}}
  - Name: apl-sptnet_cub
    In Collection: APL
    Config: configs/apl/sptnet_cub.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: CUB-200-2011, Metrics: {All: 68.5, Old: 73.1, New: 66.2}}
  - Name: apl-sptnet_cars
    In Collection: APL
    Config: configs/apl/sptnet_cars.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 62.3, Old: 80.7, New: 53.4}}
  - Name: apl-sptnet_aircraft
    In Collection: APL
    Config: configs/apl/sptnet_aircraft.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: FGVC-Aircraft, Metrics: {All: 60.9, Old: 63.5, New: 59.6}}
  - Name: apl-sptnet_herbarium19
    In Collection: APL
    Config: configs/apl/sptnet_herbarium19.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Herbarium-19, Metrics: {All: 47.3, Old: 66.6, New: 37.0}}
  - Name: apl-cms_cub
    In Collection: APL
    Config: configs/apl/cms_cub.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: CUB-200-2011, Metrics: {All: 69.2, Old: 75.3, New: 66.1}}
  - Name: apl-cms_cars
    In Collection: APL
    Config: configs/apl/cms_cars.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 62.1, Old: 81.8, New: 52.6}}
  - Name: apl-cms_aircraft
    In Collection: APL
    Config: configs/apl/cms_aircraft.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: FGVC-Aircraft, Metrics: {All: 57.9, Old: 66.0, New: 53.8}}
  - Name: apl-cms_herbarium19
    In Collection: APL
    Config: configs/apl/cms_herbarium19.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Herbarium-19, Metrics: {All: 38.4, Old: 57.2, New: 28.2}}
  - Name: apl-image-kmeans_cars
    In Collection: APL
    Config: configs/apl/ablations/image_kmeans_cars.py
    Metadata: {Published in: 'APL paper, Table 3'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 51.0, Old: 70.3, New: 41.7}}
  - Name: apl-priors_cars
    In Collection: APL
    Config: configs/apl/ablations/priors_cars.py
    Metadata: {Published in: 'APL paper, Table 3'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 55.1, Old: 73.9, New: 46.0}}
  - Name: apl-soft-queries_cars
    In Collection: APL
    Config: configs/apl/ablations/soft_queries_cars.py
    Metadata: {Published in: 'APL paper, Table 3'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 58.5, Old: 74.7, New: 50.1}}
  - Name: apl-no-part-loss_cars
    In Collection: APL
    Config: configs/apl/ablations/no_part_loss_cars.py
    Metadata: {Published in: 'APL paper, Table 4'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 55.1, Old: 72.5, New: 46.7}}
  - Name: apl-part-contrast_cars
    In Collection: APL
    Config: configs/apl/ablations/part_contrast_cars.py
    Metadata: {Published in: 'APL paper, Table 4'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 55.2, Old: 73.2, New: 46.5}}
  - Name: apl-all-min_cars
    In Collection: APL
    Config: configs/apl/ablations/all_min_cars.py
    Metadata: {Published in: 'APL paper, Table 4'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 57.8, Old: 75.7, New: 49.1}}
  - Name: apl-diversity_cars
    In Collection: APL
    Config: configs/apl/ablations/diversity_cars.py
    Metadata: {Published in: 'APL paper, Table 4'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 56.7, Old: 72.0, New: 49.6}}
