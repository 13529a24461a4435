# Every figure here is published, for the source given. None was measured with this package.
Collections:
  - Name: PromptCAL
    Paper: {Title: 'PromptCAL: Contrastive Affinity Learning via Auxiliary Prompts for Generalized Novel Category Discovery'}
    README: configs/promptcal/README.md

Models:
  - Name: promptcal_cub
    In Collection: PromptCAL
    Config: configs/promptcal/promptcal_cub.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: CUB-200-2011, Metrics: {All: 62.9, Old: 64.4, New: 62.1}}
  - Name: promptcal_cars
    In Collection: PromptCAL
    Config: configs/promptcal/promptcal_cars.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Stanford Cars, Metrics: {All: 50.2, Old: 70.1, New: 40.6}}
  - Name: promptcal_aircraft
    In Collection: PromptCAL
    Config: configs/promptcal/promptcal_aircraft.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: FGVC-Aircraft, Metrics: {All: 52.2, Old: 52.2, New: 52.3}}
  - Name: promptcal_herbarium19
    In Collection: PromptCAL
    Config: configs/promptcal/promptcal_herbarium19.py
    Metadata: {Published in: 'APL paper, Table 1'}
    Results:
      - {Task: Category Discovery, Dataset: Herbarium-19, Metrics: {All: 37.0, Old: 52.0, New: 28.9}}
  - Name: promptcal_cifar10
    In Collection: PromptCAL
    Config: configs/promptcal/promptcal_cifar10.py
    Metadata: {Published in: 'HypCD (arXiv 2504.06120)'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-10, Metrics: {All: 97.9, Old: 96.6, New: 98.5}}
  - Name: promptcal_cifar100
    In Collection: PromptCAL
    Config: configs/promptcal/promptcal_cifar100.py
    Metadata: {Published in: 'HypCD (arXiv 2504.06120)'}
    Results:
      - {Task: Category Discovery, Dataset: CIFAR-100, Metrics: {All: 81.2, Old: 84.2, New: 75.3}}
  - Name: promptcal_imagenet100
    In Collection: PromptCAL
    Config: configs/promptcal/promptcal_imagenet100.py
    Metadata: {Published in: 'HypCD (arXiv 2504.06120)'}
    Results:
      - {Task: Category Discovery, Dataset: ImageNet-100, Metrics: {All: 83.1, Old: 92.7, New: 78.3}}
