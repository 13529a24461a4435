# Like sptnet_cub.py, this recipe only exercises the code, and its accuracy ends below that of its first stage.
_base_ = ['sptnet_cub.py', '../_base_/models/apl_class_token.py']

model = _base_.apl
