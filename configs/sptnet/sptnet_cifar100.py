_base_ = ['../_base_/methods/sptnet.py', '../_base_/datasets/cifar100.py']

model = dict(num_classes=100, prompt=dict(frame_width=0))
optim_wrapper = dict(optimizer=dict(lr=0.003), prompt=dict(optimizer=dict(lr=5.0)))
first_stage = dict(model=dict(losses=dict(entropy=dict(loss_weight=0.65 * 4))))
