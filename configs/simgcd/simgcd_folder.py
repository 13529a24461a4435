_base_ = ['../_base_/methods/simgcd.py', '../_base_/datasets/folder.py']
