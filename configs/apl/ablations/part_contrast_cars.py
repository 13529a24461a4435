# Table 4, row 2: a plain contrast of every part.
_base_ = ['../simgcd_cars.py']

model = dict(losses=dict(all_min=None, diversity=None, part_contrast=dict(type='mmpartgcd.PartContrastiveLoss')))
