# APL's neck and losses in PDiscoNet's supervised classifier.
_base_ = ['../pdisconet/pdisconet_cub.py']

model = dict(
    neck=dict(_delete_=True, type='mmpartgcd.PartQueryNeck', in_channels=2048, num_parts=4), head=dict(in_channels=2048)
)
default_hooks = dict(warm_start=dict(neck=True))
train_dataloader = dict(batch_size=64)  # the all-min loss needs images of the same class in a batch
auto_scale_lr = dict(base_batch_size=64)
