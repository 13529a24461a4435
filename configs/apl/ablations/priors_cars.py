# Table 3, row 3: DINO's attention heads as parts, beside the class token.
# Residual pooling requires parts that correspond across images, so this row pools masked class tokens.
_base_ = ['class_token_cars.py']

model = dict(
    neck=dict(_delete_=True, type='mmpartgcd.AttentionPriorNeck', pooling=_base_.model.neck.pooling),
    losses=dict(cohesion=None),
)
