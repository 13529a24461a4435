_base_ = ['../selex/selex_cars.py', '../_base_/models/apl.py']

model = _base_.apl
