# Table 4, row 1: part discovery alone.
_base_ = ['../simgcd_cars.py']

model = dict(losses=dict(all_min=None, diversity=None))
