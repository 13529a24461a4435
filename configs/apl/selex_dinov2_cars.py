_base_ = ['../selex/selex_dinov2_cars.py', '../_base_/models/apl.py']

model = _base_.apl
