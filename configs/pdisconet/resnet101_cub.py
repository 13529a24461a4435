# The same backbone and schedule without parts.
_base_ = ['pdisconet_cub.py', '../_base_/models/no_parts.py']

model = dict(neck=dict(_base_.pooling, _delete_=True), head=dict(in_channels=2048))
val_evaluator = _base_.accuracy_only
test_evaluator = val_evaluator
