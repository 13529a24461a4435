_base_ = ['simgcd_cub.py', '../_base_/models/apl_class_token.py']

model = _base_.apl

# CUB's keypoints score the parts, and take no part in training.
val_dataloader = dict(dataset=dict(source=dict(with_keypoints=True)))
test_dataloader = val_dataloader
val_evaluator = [dict(type='mmpartgcd.DiscoveryAccuracy'), dict(type='mmpartgcd.KeypointAgreement')]
test_evaluator = val_evaluator
