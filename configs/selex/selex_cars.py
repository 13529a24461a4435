_base_ = ['../_base_/methods/selex.py', '../_base_/datasets/cars.py']

model = dict(num_classes=196, backbone=dict(tail_blocks=3), losses=dict(views=dict(temperature=0.5)))
train_dataloader = dict(sampler=dict(favor_labelled=True))
