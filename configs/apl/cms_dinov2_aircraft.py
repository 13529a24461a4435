_base_ = ['../cms/cms_dinov2_aircraft.py', '../_base_/models/apl.py']

model = _base_.apl
