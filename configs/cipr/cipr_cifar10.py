_base_ = ['../_base_/methods/cipr.py', '../_base_/datasets/cifar10.py', '../_base_/datasets/cipr_views.py']

model = dict(num_classes=10)
_base_.train_dataloader.dataset.pipeline[1] = dict(
    type='mmpartgcd.TransformedViews', views=_base_.pop('cipr_views').generic
)
