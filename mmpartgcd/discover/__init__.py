"""Category discovery on a user's own images: ingest, embed, cluster, review and export, over a project directory.

Only ``encoder`` imports mmpretrain and timm, and opening or editing a project does not import torch.
"""
