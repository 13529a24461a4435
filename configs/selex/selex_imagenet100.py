_base_ = ['../_base_/methods/selex.py', '../_base_/datasets/imagenet100.py']

model = dict(num_classes=100, losses=dict(views=dict(smoothing=0.5, temperature=0.15)))
train_cfg = dict(max_epochs=20)
train_dataloader = dict(sampler=dict(favor_labelled=True))
