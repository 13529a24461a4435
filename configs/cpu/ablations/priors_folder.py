# Table 3, row 3, sized for two CPU cores.
_base_ = ['../apl_simgcd_folder.py']

model = dict(
    neck=dict(_delete_=True, type='mmpartgcd.AttentionPriorNeck', pooling=_base_.model.neck.pooling),
    losses=dict(cohesion=None),
)
