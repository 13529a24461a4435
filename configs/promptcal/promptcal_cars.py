_base_ = ['../_base_/methods/promptcal.py', '../_base_/datasets/cars.py']

model = dict(num_classes=196)
