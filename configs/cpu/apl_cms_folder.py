_base_ = ['cms_folder.py', '../_base_/models/apl.py']

model = _base_.apl
