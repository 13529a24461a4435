_base_ = ['../_base_/methods/selex.py', '../_base_/datasets/aircraft.py']

model = dict(num_classes=100, backbone=dict(tail_blocks=3), losses=dict(views=dict(temperature=0.5)))
train_dataloader = dict(sampler=dict(favor_labelled=True))
