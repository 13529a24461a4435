# A part model on a timm backbone. A method names the backbone and adds its neck.
model = dict(
    type='mmpartgcd.PartClassifier',
    precision='auto',
    data_preprocessor=dict(mean='backbone', std='backbone'),
    backbone=dict(type='mmpartgcd.PartlyFrozenTIMM', pretrained=True, features_only=True),
)
