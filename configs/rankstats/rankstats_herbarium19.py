_base_ = ['../_base_/methods/rankstats.py', '../_base_/datasets/herbarium19.py']

model = dict(num_classes=683)
