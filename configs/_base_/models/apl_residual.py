# Residual pooling, for a config with APL's queries. It lists this beside that config and sets
# `model = _base_.residual`.
residual = dict(neck=dict(num_parts=12, straight_through_scale=0.0, pooling=dict(type='mmpartgcd.ResidualPooling')))
