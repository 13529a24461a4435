_base_ = ['../_base_/methods/cms.py', '../_base_/datasets/aircraft.py']

model = dict(num_classes=100)
