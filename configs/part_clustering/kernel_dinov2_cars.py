_base_ = ['frozen_dinov2_cars.py']

model = dict(assigner=dict(type='mmpartgcd.DiscriminativeAssigner'))
