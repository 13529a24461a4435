_base_ = ['../models/dino.py', '../schedules/sgd_200e.py', '../default_runtime.py']

model = dict(assigner=dict(type='mmpartgcd.KMeansAssigner', supervised=False, restarts=10))
train_cfg = dict(_delete_=True, type='mmpartgcd.FitOnlyTrainLoop', max_epochs=1)
param_scheduler = None
