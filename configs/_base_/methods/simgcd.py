_base_ = ['../models/simgcd.py', '../schedules/sgd_200e.py', '../default_runtime.py']
