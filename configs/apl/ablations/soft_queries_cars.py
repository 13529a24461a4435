# Table 3, row 4: learned queries with a soft assignment.
_base_ = ['../simgcd_cars.py']

model = dict(neck=dict(hard=False))
