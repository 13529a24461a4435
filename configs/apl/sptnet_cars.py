_base_ = ['../sptnet/sptnet_cars.py', '../_base_/models/apl.py']

model = _base_.apl
