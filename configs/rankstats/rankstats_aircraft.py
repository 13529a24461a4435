_base_ = ['../_base_/methods/rankstats.py', '../_base_/datasets/aircraft.py']

model = dict(num_classes=100)
