_base_ = ['../infosieve/infosieve_cub.py', '../_base_/cpu.py']
_base_.merge(_base_.pop('cpu'))

model = dict(head=dict(expanded_channels=1024))
