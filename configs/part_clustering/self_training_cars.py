_base_ = [
    '../_base_/methods/part_self_training.py',
    '../_base_/datasets/cars.py',
    '../_base_/datasets/zoomed_views.py',
]

model = dict(num_classes=196)
train_dataloader = _base_.pop('zoomed_views')
