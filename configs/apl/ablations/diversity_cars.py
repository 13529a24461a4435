# Table 4, row 4: the diversity loss alone.
_base_ = ['../simgcd_cars.py']

model = dict(losses=dict(all_min=None))
