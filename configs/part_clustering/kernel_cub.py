_base_ = ['frozen_cub.py']

model = dict(assigner=dict(type='mmpartgcd.DiscriminativeAssigner'))
