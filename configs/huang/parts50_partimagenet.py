_base_ = ['huang_partimagenet.py']

model = dict(neck=dict(num_parts=50 + 1))
