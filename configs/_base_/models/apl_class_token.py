# APL with 4 parts that are masked class tokens: the closest reading of the paper's text, kept as an ablation.
# A config lists this beside its base method's config and sets `model = _base_.apl`.
apl = dict(
    neck=dict(type='mmpartgcd.PartQueryNeck', num_parts=4, pooling=dict(type='mmpartgcd.ClassTokenPooling')),
    losses=dict(
        # Eq. 8 adds both terms with unit weight.
        all_min=dict(type='mmpartgcd.AllMinContrastiveLoss'),
        diversity=dict(type='mmpartgcd.PartDiversityLoss'),
        # Not in the paper. It updates only the queries, and keeps them on the object's parts.
        cohesion=dict(type='mmpartgcd.QueryCohesionLoss', loss_weight=10.0),
    ),
)
