_base_ = ['../_base_/methods/infosieve.py', '../_base_/datasets/herbarium19.py']

model = dict(
    num_classes=683,
    assigner=dict(balance=False),
    states=dict(pseudo_labels=dict(labeler=dict(balance=False))),  # the classes are long-tailed
)
train_dataloader = dict(sampler=dict(favor_labelled=True))
