_base_ = ['../simgcd/simgcd_aircraft.py', '../_base_/models/apl.py']

model = _base_.apl
