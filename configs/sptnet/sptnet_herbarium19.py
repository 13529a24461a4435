_base_ = ['../_base_/methods/sptnet.py', '../_base_/datasets/herbarium19.py']

model = dict(num_classes=683)
optim_wrapper = dict(optimizer=dict(lr=0.01), prompt=dict(optimizer=dict(lr=0.5)))
