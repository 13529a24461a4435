# The backbone and schedule of pdisconet_cub.py without parts.
_base_ = ['pdisconet_cub.py']

model = dict(neck=dict(_delete_=True, type='GlobalAveragePooling'), head=dict(in_channels=512), losses=None)
# Whole-image means are ten times as long as part vectors, so the head's rate is the paper's again.
optim_wrapper = dict(paramwise_cfg=dict(custom_keys={'head.': dict(lr_mult=10)}))
val_dataloader = dict(dataset=dict(more_passes=dict(fit=None)))
test_dataloader = val_dataloader
val_evaluator = [dict(type='mmpartgcd.Top1Accuracy')]
test_evaluator = val_evaluator
