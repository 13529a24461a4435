# Table 4. Only the evaluation differs, so tools/test.py takes this with a checkpoint of pdisconet_cub.py.
_base_ = ['pdisconet_cub.py']

_clean = _base_.val_dataloader.dataset.more_passes.crop.pipeline
_passes = dict(fit=None, crop=None)
val_evaluator = [dict(type='mmpartgcd.Top1Accuracy')]
for _sigma in (0.03, 0.07, 0.15, 0.3, 0.75, 1.5):
    _name = f'noise{round(100 * _sigma)}'
    _passes[_name] = dict(pipeline=[*_clean[:-1], dict(type='mmpartgcd.AddNoise', sigma=_sigma), _clean[-1]])
    val_evaluator.append(dict(type='mmpartgcd.Top1Accuracy', on=_name, prefix=_name))
val_dataloader = dict(dataset=dict(pipeline=_clean, more_passes=_passes))
test_dataloader = val_dataloader
test_evaluator = val_evaluator
