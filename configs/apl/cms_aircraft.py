_base_ = ['../cms/cms_aircraft.py', '../_base_/models/apl.py']

model = _base_.apl
