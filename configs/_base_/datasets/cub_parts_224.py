# CUB at 224 pixels with mild augmentation, for short runs.
_base_ = ['cub_parts.py']

train_dataloader, val_dataloader = _base_.center_crops.values()
train_dataloader.dataset.pipeline.remove(_base_.steps.augment[1])
train_dataloader.update(batch_size=16, num_workers=0, drop_last=False)
val_dataloader.update(batch_size=8, num_workers=0)
test_dataloader = val_dataloader
val_evaluator = [*_base_.val_evaluator[:-1], dict(type='mmpartgcd.Top1Accuracy')]
test_evaluator = val_evaluator
