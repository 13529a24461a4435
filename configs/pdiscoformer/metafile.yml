Collections:
  - Name: PDiscoFormer
    Paper: {Title: 'PDiscoFormer: Relaxing Part Discovery Constraints with Vision Transformers'}
    README: configs/pdiscoformer/README.md

Models:
  - Name: pdiscoformer-cub
    In Collection: PDiscoFormer
    Config: configs/pdiscoformer/pdiscoformer_cub.py
  - Name: pdiscoformer-partimagenet
    In Collection: PDiscoFormer
    Config: configs/pdiscoformer/pdiscoformer_partimagenet.py
