# Every figure here is published, for the source given. None was measured with this package.
Collections:
  - Name: Dino ViT
    Paper: {Title: 'Deep ViT Features as Dense Visual Descriptors'}
    README: configs/dino_vit/README.md

Models:
  - Name: dino_vit-cub
    In Collection: Dino ViT
    Config: configs/dino_vit/dino_vit_cub.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: CUB-200-2011, Metrics: {NMI: 31.18, ARI: 11.21}}
  - Name: dino_vit-parts8_cub
    In Collection: Dino ViT
    Config: configs/dino_vit/parts8_cub.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: CUB-200-2011, Metrics: {NMI: 47.21, ARI: 19.76}}
  - Name: dino_vit-parts16_cub
    In Collection: Dino ViT
    Config: configs/dino_vit/parts16_cub.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: CUB-200-2011, Metrics: {NMI: 50.57, ARI: 26.14}}
  - Name: dino_vit-celeba
    In Collection: Dino ViT
    Config: configs/dino_vit/dino_vit_celeba.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: CelebA, Metrics: {Keypoint error: 11.36, NMI: 1.38, ARI: 0.01}}
  - Name: dino_vit-parts8_celeba
    In Collection: Dino ViT
    Config: configs/dino_vit/parts8_celeba.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: CelebA, Metrics: {Keypoint error: 10.74, NMI: 1.12, ARI: 0.01}}
  - Name: dino_vit-parts16_celeba
    In Collection: Dino ViT
    Config: configs/dino_vit/parts16_celeba.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: CelebA, Metrics: {NMI: 3.29, ARI: 0.06}}
  - Name: dino_vit-partimagenet
    In Collection: Dino ViT
    Config: configs/dino_vit/dino_vit_partimagenet.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: PartImageNet, Metrics: {NMI: 19.17, ARI: 7.59}}
  - Name: dino_vit-parts25_partimagenet
    In Collection: Dino ViT
    Config: configs/dino_vit/parts25_partimagenet.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: PartImageNet, Metrics: {NMI: 31.46, ARI: 14.16}}
  - Name: dino_vit-parts50_partimagenet
    In Collection: Dino ViT
    Config: configs/dino_vit/parts50_partimagenet.py
    Metadata: {Published in: 'PDiscoNet paper, Table 1'}
    Results:
      - {Task: Part Discovery, Dataset: PartImageNet, Metrics: {NMI: 37.81, ARI: 16.50}}
