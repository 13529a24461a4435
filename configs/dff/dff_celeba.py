_base_ = ['../_base_/methods/dff.py', '../_base_/datasets/celeba_parts.py']

model = dict(neck=dict(num_parts=8))  # the table gives no count; this is SCOPS's
train_dataloader = _base_.fitting
