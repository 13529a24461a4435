# Table 4, row 2, sized for two CPU cores.
_base_ = ['../apl_simgcd_folder.py']

model = dict(losses=dict(all_min=None, diversity=None, part_contrast=dict(type='mmpartgcd.PartContrastiveLoss')))
