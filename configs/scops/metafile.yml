# Every figure here is published, for the source given. None was measured with this package.
Collections:
  - Name: SCOPS
    Paper: {Title: 'SCOPS: Self-Supervised Co-Part Segmentation'}
    README: configs/scops/README.md

Models:
  - Name: scops-cub
    In Collection: SCOPS
    Config: configs/scops/scops_cub.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: CUB-200-2011, Metrics: {Keypoint error: 12.60, NMI: 24.40, ARI: 7.10}}
  - Name: scops-celeba
    In Collection: SCOPS
    Config: configs/scops/scops_celeba.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: CelebA, Metrics: {Keypoint error: 15.00}}
