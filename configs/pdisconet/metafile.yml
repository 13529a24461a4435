# Every figure here is published, for the source given. None was measured with this package.
Collections:
  - Name: PDiscoNet
    Paper: {Title: 'PDiscoNet: Semantically consistent part discovery for fine-grained recognition'}
    README: configs/pdisconet/README.md

Models:
  - Name: pdisconet-resnet101_cub
    In Collection: PDiscoNet
    Config: configs/pdisconet/resnet101_cub.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: CUB-200-2011, Metrics: {Top 1 Accuracy: 85.35}}
  - Name: pdisconet-parts4_cub
    In Collection: PDiscoNet
    Config: configs/pdisconet/parts4_cub.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: CUB-200-2011, Metrics: {Keypoint error: 9.12, NMI: 37.82, ARI: 15.26, Top 1 Accuracy: 86.17}}
  - Name: pdisconet-parts8_cub
    In Collection: PDiscoNet
    Config: configs/pdisconet/parts8_cub.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: CUB-200-2011, Metrics: {Keypoint error: 8.52, NMI: 50.08, ARI: 26.96, Top 1 Accuracy: 86.72}}
  - Name: pdisconet-cub
    In Collection: PDiscoNet
    Config: configs/pdisconet/pdisconet_cub.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: CUB-200-2011, Metrics: {Keypoint error: 7.67, NMI: 56.87, ARI: 38.05, Top 1 Accuracy: 87.49}}
  - Name: pdisconet-parts4_celeba
    In Collection: PDiscoNet
    Config: configs/pdisconet/parts4_celeba.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: CelebA, Metrics: {Keypoint error: 11.11, NMI: 75.97, ARI: 69.53}}
  - Name: pdisconet-parts8_celeba
    In Collection: PDiscoNet
    Config: configs/pdisconet/parts8_celeba.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: CelebA, Metrics: {Keypoint error: 9.82, NMI: 62.61, ARI: 51.89}}
  - Name: pdisconet-celeba
    In Collection: PDiscoNet
    Config: configs/pdisconet/pdisconet_celeba.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: CelebA, Metrics: {Keypoint error: 9.46, NMI: 77.43, ARI: 70.48}}
  - Name: pdisconet-resnet101_partimagenet
    In Collection: PDiscoNet
    Config: configs/pdisconet/resnet101_partimagenet.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: PartImageNet, Metrics: {Top 1 Accuracy: 90.81}}
  - Name: pdisconet-partimagenet
    In Collection: PDiscoNet
    Config: configs/pdisconet/pdisconet_partimagenet.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: PartImageNet, Metrics: {NMI: 27.13, ARI: 8.76, Top 1 Accuracy: 88.58}}
  - Name: pdisconet-parts25_partimagenet
    In Collection: PDiscoNet
    Config: configs/pdisconet/parts25_partimagenet.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: PartImageNet, Metrics: {NMI: 32.41, ARI: 10.69, Top 1 Accuracy: 89.00}}
  - Name: pdisconet-parts50_partimagenet
    In Collection: PDiscoNet
    Config: configs/pdisconet/parts50_partimagenet.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: PartImageNet, Metrics: {NMI: 41.49, ARI: 14.17, Top 1 Accuracy: 86.06}}
  - Name: pdisconet-no_orthogonality_cub
    In Collection: PDiscoNet
    Config: configs/pdisconet/ablations/no_orthogonality_cub.py
    Metadata: {Published in: 'PDiscoNet paper, Table 2'}
    Results:
      - {Task: Part Discovery, Dataset: CUB-200-2011, Metrics: {Keypoint error: 10.29, NMI: 36.12, ARI: 19.41, Top 1 Accuracy: 86.17}}
  - Name: pdisconet-no_equivariance_cub
    In Collection: PDiscoNet
    Config: configs/pdisconet/ablations/no_equivariance_cub.py
    Metadata: {Published in: 'PDiscoNet paper, Table 2'}
    Results:
      - {Task: Part Discovery, Dataset: CUB-200-2011, Metrics: {Keypoint error: 10.31, NMI: 40.22, ARI: 21.32, Top 1 Accuracy: 86.60}}
  - Name: pdisconet-no_presence_cub
    In Collection: PDiscoNet
    Config: configs/pdisconet/ablations/no_presence_cub.py
    Metadata: {Published in: 'PDiscoNet paper, Table 2'}
    Results:
      - {Task: Part Discovery, Dataset: CUB-200-2011, Metrics: {Keypoint error: 7.72, NMI: 55.18, ARI: 35.69, Top 1 Accuracy: 87.21}}
  - Name: pdisconet-no_concentration_cub
    In Collection: PDiscoNet
    Config: configs/pdisconet/ablations/no_concentration_cub.py
    Metadata: {Published in: 'PDiscoNet paper, Table 2'}
    Results:
      - {Task: Part Discovery, Dataset: CUB-200-2011, Metrics: {Keypoint error: 8.58, NMI: 52.44, ARI: 32.17, Top 1 Accuracy: 86.77}}
  - Name: pdisconet-no_modulation_cub
    In Collection: PDiscoNet
    Config: configs/pdisconet/ablations/no_modulation_cub.py
    Metadata: {Published in: 'PDiscoNet paper, Table 2'}
    Results:
      - {Task: Part Discovery, Dataset: CUB-200-2011, Metrics: {Keypoint error: 8.05, NMI: 53.45, ARI: 35.90, Top 1 Accuracy: 86.36}}
  - Name: pdisconet-no_dropout_cub
    In Collection: PDiscoNet
    Config: configs/pdisconet/ablations/no_dropout_cub.py
    Metadata: {Published in: 'PDiscoNet paper, Table 2'}
    Results:
      - {Task: Part Discovery, Dataset: CUB-200-2011, Metrics: {Keypoint error: 8.48, NMI: 46.37, ARI: 25.36, Top 1 Accuracy: 86.93}}
  - Name: pdisconet-no_orthogonality_partimagenet
    In Collection: PDiscoNet
    Config: configs/pdisconet/ablations/no_orthogonality_partimagenet.py
    Metadata: {Published in: 'PDiscoNet paper, Table 2'}
    Results:
      - {Task: Part Discovery, Dataset: PartImageNet, Metrics: {NMI: 16.25, ARI: 4.59, Top 1 Accuracy: 89.12}}
  - Name: pdisconet-no_equivariance_partimagenet
    In Collection: PDiscoNet
    Config: configs/pdisconet/ablations/no_equivariance_partimagenet.py
    Metadata: {Published in: 'PDiscoNet paper, Table 2'}
    Results:
      - {Task: Part Discovery, Dataset: PartImageNet, Metrics: {NMI: 17.55, ARI: 4.22, Top 1 Accuracy: 89.90}}
  - Name: pdisconet-no_presence_partimagenet
    In Collection: PDiscoNet
    Config: configs/pdisconet/ablations/no_presence_partimagenet.py
    Metadata: {Published in: 'PDiscoNet paper, Table 2'}
    Results:
      - {Task: Part Discovery, Dataset: PartImageNet, Metrics: {NMI: 12.22, ARI: 3.84, Top 1 Accuracy: 88.52}}
  - Name: pdisconet-no_concentration_partimagenet
    In Collection: PDiscoNet
    Config: configs/pdisconet/ablations/no_concentration_partimagenet.py
    Metadata: {Published in: 'PDiscoNet paper, Table 2'}
    Results:
      - {Task: Part Discovery, Dataset: PartImageNet, Metrics: {NMI: 19.71, ARI: 7.39, Top 1 Accuracy: 90.32}}
  - Name: pdisconet-no_modulation_partimagenet
    In Collection: PDiscoNet
    Config: configs/pdisconet/ablations/no_modulation_partimagenet.py
    Metadata: {Published in: 'PDiscoNet paper, Table 2'}
    Results:
      - {Task: Part Discovery, Dataset: PartImageNet, Metrics: {NMI: 19.83, ARI: 6.02, Top 1 Accuracy: 89.42}}
  - Name: pdisconet-no_dropout_partimagenet
    In Collection: PDiscoNet
    Config: configs/pdisconet/ablations/no_dropout_partimagenet.py
    Metadata: {Published in: 'PDiscoNet paper, Table 2'}
    Results:
      - {Task: Part Discovery, Dataset: PartImageNet, Metrics: {NMI: 19.97, ARI: 4.65, Top 1 Accuracy: 89.72}}
  - Name: pdisconet-dropout10_cub
    In Collection: PDiscoNet
    Config: configs/pdisconet/ablations/dropout10_cub.py
    Metadata: {Published in: 'PDiscoNet paper, Table 3'}
    Results:
      - {Task: Part Discovery, Dataset: CUB-200-2011, Metrics: {NMI: 45.30, ARI: 22.78, Top 1 Accuracy: 86.90}}
  - Name: pdisconet-dropout30_cub
    In Collection: PDiscoNet
    Config: configs/pdisconet/ablations/dropout30_cub.py
    Metadata: {Published in: 'PDiscoNet paper, Table 3'}
    Results:
      - {Task: Part Discovery, Dataset: CUB-200-2011, Metrics: {NMI: 49.22, ARI: 27.27, Top 1 Accuracy: 87.31}}
  - Name: pdisconet-dropout70_cub
    In Collection: PDiscoNet
    Config: configs/pdisconet/ablations/dropout70_cub.py
    Metadata: {Published in: 'PDiscoNet paper, Table 3'}
    Results:
      - {Task: Part Discovery, Dataset: CUB-200-2011, Metrics: {NMI: 49.63, ARI: 29.15, Top 1 Accuracy: 86.26}}
  - Name: pdisconet-dropout90_cub
    In Collection: PDiscoNet
    Config: configs/pdisconet/ablations/dropout90_cub.py
    Metadata: {Published in: 'PDiscoNet paper, Table 3'}
    Results:
      - {Task: Part Discovery, Dataset: CUB-200-2011, Metrics: {NMI: 54.42, ARI: 34.56, Top 1 Accuracy: 83.34}}
  - Name: pdisconet-noise_cub
    In Collection: PDiscoNet
    Config: configs/pdisconet/noise_cub.py
    Metadata: {Published in: 'PDiscoNet paper, Table 4'}
    Results:
      - {Task: Part Discovery, Dataset: CUB-200-2011, Metrics: {noise3/top1: 85.6, noise7/top1: 85.6, noise15/top1: 82.2, noise30/top1: 77.9, noise75/top1: 63.3, noise150/top1: 38.2}}
