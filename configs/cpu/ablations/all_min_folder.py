# Table 4, row 3, sized for two CPU cores.
_base_ = ['../apl_simgcd_folder.py']

model = dict(losses=dict(diversity=None))
