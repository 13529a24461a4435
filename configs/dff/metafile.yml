# Every figure here is published, for the source given. None was measured with this package.
Collections:
  - Name: DFF
    Paper: {Title: 'Deep Feature Factorization for Concept Discovery'}
    README: configs/dff/README.md

Models:
  - Name: dff-cub
    In Collection: DFF
    Config: configs/dff/dff_cub.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: CUB-200-2011, Metrics: {NMI: 25.90, ARI: 12.40}}
  - Name: dff-celeba
    In Collection: DFF
    Config: configs/dff/dff_celeba.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: CelebA, Metrics: {Keypoint error: 31.30}}
