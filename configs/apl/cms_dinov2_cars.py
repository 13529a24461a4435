_base_ = ['../cms/cms_dinov2_cars.py', '../_base_/models/apl.py']

model = _base_.apl
