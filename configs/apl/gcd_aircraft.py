_base_ = ['../gcd/gcd_aircraft.py', '../_base_/models/apl.py']

model = _base_.apl
