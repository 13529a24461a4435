# Every figure here is published, for the source given. None was measured with this package.
Collections:
  - Name: Choudhury et al.
    Paper: {Title: 'Unsupervised Part Discovery from Contrastive Reconstruction'}
    README: configs/choudhury/README.md

Models:
  - Name: choudhury-cub
    In Collection: Choudhury et al.
    Config: configs/choudhury/choudhury_cub.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: CUB-200-2011, Metrics: {Keypoint error: 9.20, NMI: 43.50, ARI: 19.60}}
