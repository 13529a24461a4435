# Table 3, row 2, sized for two CPU cores.
_base_ = ['../apl_simgcd_folder.py']

model = dict(neck=dict(type='mmpartgcd.ImageKMeansNeck'), losses=dict(all_min=None, diversity=None, cohesion=None))
