# Table 4, row 3: the all-min loss alone.
_base_ = ['../simgcd_cars.py']

model = dict(losses=dict(diversity=None))
