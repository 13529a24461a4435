# 4 parts that are masked class tokens, in place of residual pooling.
_base_ = ['../../simgcd/simgcd_cub.py', '../../_base_/models/apl_class_token.py']

model = _base_.apl
