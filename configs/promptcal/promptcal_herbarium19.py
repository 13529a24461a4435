_base_ = ['../_base_/methods/promptcal.py', '../_base_/datasets/herbarium19.py']

_mining = dict(num_neighbors=7, num_compared=5000)
model = dict(
    num_classes=683,
    states=dict(queue=dict(size=20000), prompt_queue=dict(size=20000)),
    losses=dict(affinity=_mining, prompt_affinity=_mining),
)
first_stage = dict(train_cfg=dict(max_epochs=100))
