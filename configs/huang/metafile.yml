# Every figure here is published, for the source given. None was measured with this package.
Collections:
  - Name: Huang and Li
    Paper: {Title: 'Interpretable and Accurate Fine-grained Recognition via Region Grouping'}
    README: configs/huang/README.md

Models:
  - Name: huang-cub
    In Collection: Huang and Li
    Config: configs/huang/huang_cub.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: CUB-200-2011, Metrics: {Keypoint error: 11.51, NMI: 29.74, ARI: 14.04, Top 1 Accuracy: 87.30}}
  - Name: huang-parts8_cub
    In Collection: Huang and Li
    Config: configs/huang/parts8_cub.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: CUB-200-2011, Metrics: {Keypoint error: 11.60, NMI: 35.72, ARI: 15.90, Top 1 Accuracy: 86.05}}
  - Name: huang-parts16_cub
    In Collection: Huang and Li
    Config: configs/huang/parts16_cub.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: CUB-200-2011, Metrics: {Keypoint error: 12.60, NMI: 43.92, ARI: 21.10, Top 1 Accuracy: 85.93}}
  - Name: huang-celeba
    In Collection: Huang and Li
    Config: configs/huang/huang_celeba.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: CelebA, Metrics: {Keypoint error: 8.75, NMI: 56.69, ARI: 34.74}}
  - Name: huang-parts8_celeba
    In Collection: Huang and Li
    Config: configs/huang/parts8_celeba.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: CelebA, Metrics: {Keypoint error: 7.96, NMI: 54.80, ARI: 34.74}}
  - Name: huang-parts16_celeba
    In Collection: Huang and Li
    Config: configs/huang/parts16_celeba.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: CelebA, Metrics: {Keypoint error: 7.62, NMI: 62.22, ARI: 41.01}}
  - Name: huang-partimagenet
    In Collection: Huang and Li
    Config: configs/huang/huang_partimagenet.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: PartImageNet, Metrics: {NMI: 5.88, ARI: 1.53, Top 1 Accuracy: 74.22}}
  - Name: huang-parts25_partimagenet
    In Collection: Huang and Li
    Config: configs/huang/parts25_partimagenet.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: PartImageNet, Metrics: {NMI: 7.56, ARI: 1.25, Top 1 Accuracy: 73.56}}
  - Name: huang-parts50_partimagenet
    In Collection: Huang and Li
    Config: configs/huang/parts50_partimagenet.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: PartImageNet, Metrics: {NMI: 10.19, ARI: 1.05, Top 1 Accuracy: 73.20}}
