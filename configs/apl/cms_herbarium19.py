_base_ = ['../cms/cms_herbarium19.py', '../_base_/models/apl.py']

model = _base_.apl
