# Every figure here is published, for the source given. None was measured with this package.
Collections:
  - Name: CMS
    Paper: {Title: 'Contrastive Mean-Shift Learning for Generalized Category Discovery'}
    README: configs/cms/README.md

Models:
  - Name: cms_cub
    In Collection: CMS
    Config: configs/cms/cms_cub.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: CUB-200-2011, Metrics: {All: 68.2, Old: 76.5, New: 64.0}}
  - Name: cms_cars
    In Collection: CMS
    Config: configs/cms/cms_cars.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 56.9, Old: 76.1, New: 47.6}}
  - Name: cms_aircraft
    In Collection: CMS
    Config: configs/cms/cms_aircraft.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: FGVC-Aircraft, Metrics: {All: 56.0, Old: 63.4, New: 52.3}}
  - Name: cms_herbarium19
    In Collection: CMS
    Config: configs/cms/cms_herbarium19.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Herbarium-19, Metrics: {All: 36.4, Old: 54.9, New: 26.4}}
  - Name: cms_cifar100
    In Collection: CMS
    Config: configs/cms/cms_cifar100.py
    Metadata: {Published in: 'README of sua-choi/CMS'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-100, Metrics: {All: 82.3, Old: 85.7, New: 75.5}}
  - Name: cms_imagenet100
    In Collection: CMS
    Config: configs/cms/cms_imagenet100.py
    Metadata: {Published in: 'README of sua-choi/CMS'}
    Results:
      - {Task: Category Discovery, Dataset: ImageNet-100, Metrics: {All: 84.7, Old: 95.6, New: 79.2}}
