# The released method, on GCD's split and schedule. The authors' script uses a different protocol.
_base_ = ['gcd.py']

model = dict(
    head=dict(expanded_channels=128),
    losses=dict(prototypes=dict(type='mmpartgcd.PrototypeLoss', schedule=[(0, 0), (1, 1)])),
    assigner=dict(restarts=10),
    states=dict(pseudo_labels=dict(type='mmpartgcd.PseudoLabels', labeler=dict(type='mmpartgcd.SplitMergeClusters'))),
)
