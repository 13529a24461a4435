_base_ = ['../selex/selex_cub.py', '../_base_/models/apl.py']

model = _base_.apl
