# The same backbone and schedule without parts.
_base_ = ['pdisconet_partimagenet.py']

model = dict(neck=dict(_delete_=True, type='GlobalAveragePooling'), head=dict(in_channels=2048))
val_evaluator = [dict(type='mmpartgcd.Top1Accuracy', on='crop')]
test_evaluator = val_evaluator
