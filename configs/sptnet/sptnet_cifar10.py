_base_ = ['../_base_/methods/sptnet.py', '../_base_/datasets/cifar10.py']

model = dict(num_classes=10, prompt=dict(frame_width=0))
optim_wrapper = dict(optimizer=dict(lr=0.003), prompt=dict(optimizer=dict(lr=1.0)))
