_base_ = ['../selex/selex_cub.py', '../_base_/cpu.py']
_base_.merge(_base_.pop('cpu'))

model = dict(head=dict(expanded_channels=1024), states=dict(pseudo_labels=dict(labeler=dict(interval=4))))
