_base_ = ['../uno/uno_cub.py', '../_base_/cpu.py']
_base_.merge(_base_.pop('cpu'))
