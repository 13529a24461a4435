_base_ = ['../_base_/methods/pdisconet.py', '../_base_/datasets/cub_parts.py']

# The paper's Table 1 row for 8 parts equals its Table 3 column for a dropout of 0.5.
model = dict(neck=dict(num_parts=16, dropout=0.5), head=dict(num_classes=200))
auto_scale_lr = dict(base_batch_size=15)
