_base_ = ['../gcd/gcd_cub.py', '../_base_/models/apl.py']

model = _base_.apl
