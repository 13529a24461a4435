_base_ = ['../gcd/gcd_cars.py', '../_base_/models/apl.py']

model = _base_.apl
