_base_ = ['../_base_/methods/pdisconet.py', '../_base_/datasets/partimagenet_parts.py']

model = dict(neck=dict(num_parts=8), head=dict(num_classes=110))
train_cfg = dict(max_epochs=20, val_interval=5)
