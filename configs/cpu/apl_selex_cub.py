_base_ = ['selex_cub.py', '../_base_/models/apl_class_token.py']

model = _base_.apl
