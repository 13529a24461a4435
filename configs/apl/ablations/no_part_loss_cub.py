# Without the paper's two part losses.
_base_ = ['../simgcd_cub.py']

model = dict(losses=dict(all_min=None, diversity=None))
