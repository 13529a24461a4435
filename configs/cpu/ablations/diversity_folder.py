# Table 4, row 4, sized for two CPU cores.
_base_ = ['../apl_simgcd_folder.py']

model = dict(losses=dict(all_min=None))
