# Parts that are fitted once to a frozen backbone's features. A method adds the backbone and the neck.
_base_ = ['../default_runtime.py']

model = dict(
    type='mmpartgcd.PartClassifier',
    precision='auto',
    data_preprocessor=dict(mean='backbone', std='backbone'),
)
default_hooks = dict(warm_start=dict(neck=True, num_images=1000))

optim_wrapper = dict(optimizer=dict(type='SGD', lr=0.0))  # the Runner needs one, though it never steps
train_cfg = dict(type='mmpartgcd.FitOnlyTrainLoop', max_epochs=1)
val_cfg = dict()
test_cfg = dict()
