_base_ = ['frozen_dinov2_cub.py']

model = dict(assigner=dict(type='mmpartgcd.DiscriminativeAssigner'))
