_base_ = ['frozen_cars.py']

model = dict(assigner=dict(type='mmpartgcd.DiscriminativeAssigner'))
