_base_ = ['../sptnet/sptnet_aircraft.py', '../_base_/models/apl.py']

model = _base_.apl
