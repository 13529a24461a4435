# Every figure here is published, for the source given. None was measured with this package.
Collections:
  - Name: k-means
    Paper: {Title: 'Generalized Category Discovery'}
    README: configs/kmeans/README.md

Models:
  - Name: kmeans_cub
    In Collection: k-means
    Config: configs/kmeans/kmeans_cub.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: CUB-200-2011, Metrics: {All: 34.3, Old: 38.9, New: 32.1}}
  - Name: kmeans_cars
    In Collection: k-means
    Config: configs/kmeans/kmeans_cars.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 12.8, Old: 10.6, New: 13.8}}
  - Name: kmeans_aircraft
    In Collection: k-means
    Config: configs/kmeans/kmeans_aircraft.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: FGVC-Aircraft, Metrics: {All: 16.0, Old: 14.4, New: 16.8}}
  - Name: kmeans_herbarium19
    In Collection: k-means
    Config: configs/kmeans/kmeans_herbarium19.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Herbarium-19, Metrics: {All: 13.0, Old: 12.2, New: 13.4}}
