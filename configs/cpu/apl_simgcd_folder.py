_base_ = ['simgcd_folder.py', '../_base_/models/apl_class_token.py']

model = _base_.apl
