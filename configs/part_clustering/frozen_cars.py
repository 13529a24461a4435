_base_ = ['../_base_/methods/part_clustering.py', '../_base_/datasets/cars.py']

model = dict(num_classes=196)
