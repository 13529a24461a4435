_base_ = ['../simgcd/simgcd_dinov2_cub.py', '../_base_/models/apl.py']

model = _base_.apl
