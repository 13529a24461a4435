_base_ = ['apl_simgcd_folder.py', '../_base_/models/apl_residual.py']

model = _base_.residual
