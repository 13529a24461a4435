_base_ = ['../_base_/methods/cms.py', '../_base_/datasets/folder.py', '../_base_/cpu.py']
_base_.merge(_base_.pop('cpu'))
