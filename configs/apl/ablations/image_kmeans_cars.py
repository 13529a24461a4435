# Table 3, row 2: k-means in each image. Its parts do not correspond, so they get no part loss.
# Residual pooling requires parts that correspond across images, so this row pools masked class tokens.
_base_ = ['class_token_cars.py']

model = dict(neck=dict(type='mmpartgcd.ImageKMeansNeck'), losses=dict(all_min=None, diversity=None, cohesion=None))
