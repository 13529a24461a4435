_base_ = ['../gcd/gcd_herbarium19.py', '../_base_/models/apl.py']

model = _base_.apl
