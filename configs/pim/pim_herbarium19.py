_base_ = ['../_base_/methods/pim.py', '../_base_/datasets/herbarium19.py']

model = dict(num_classes=683)
