_base_ = ['../_base_/methods/infosieve.py', '../_base_/datasets/cifar10.py']

model = dict(num_classes=10, losses=dict(views=dict(smoothing=0.1), codes=dict(smoothing=0.1)))
train_dataloader = dict(sampler=dict(favor_labelled=True))
