_base_ = ['dino.py']

# Supervised terms have weight 0.35 and the others 0.65. The mean entropy has 0.65 times the dataset's epsilon.
model = dict(
    head=dict(type='mmpartgcd.PrototypeHead'),
    losses=dict(
        labelled=dict(type='mmpartgcd.LabelledCrossEntropyLoss', loss_weight=0.35),
        supcon=dict(type='mmpartgcd.SupConLoss', loss_weight=0.35),
        distill=dict(type='mmpartgcd.SelfDistillationLoss', warmup_epochs=30, loss_weight=0.65),
        entropy=dict(type='mmpartgcd.MeanEntropyLoss', loss_weight=0.65),
        infonce=dict(type='mmpartgcd.InfoNCELoss', loss_weight=0.65),
    ),
)
