_base_ = ['../cms/cms_imagenet100.py', '../_base_/models/apl.py']

model = _base_.apl
