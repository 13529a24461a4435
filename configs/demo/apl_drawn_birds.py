# What `mmpartgcd demo` trains. It draws the birds first, and gives their folder as the data root.
_base_ = ['../cpu/apl_simgcd_cub.py']

model = dict(num_classes=None)
default_hooks = dict(view_bank=dict(train_views=3), checkpoint=dict(interval=30), logger=dict(interval=100))
train_cfg = dict(max_epochs=30, val_interval=30)
auto_scale_lr = dict(base_batch_size=32)
train_dataloader = dict(batch_size=32, dataset=dict(known=0.5))
val_dataloader = dict(dataset=dict(known=0.5))
test_dataloader = val_dataloader
log_level = 'ERROR'
