_base_ = ['../orca/orca_cub.py', '../_base_/cpu.py']
_base_.merge(_base_.pop('cpu'))

# In a batch of 64, an image's nearest neighbor is too often of another class.
train_dataloader = dict(batch_size=256)
auto_scale_lr = dict(base_batch_size=256)
optim_wrapper = dict(optimizer=dict(lr=0.003))
