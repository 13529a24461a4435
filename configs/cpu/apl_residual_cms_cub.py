_base_ = ['apl_cms_cub.py', '../_base_/models/apl_residual.py']

model = _base_.residual
