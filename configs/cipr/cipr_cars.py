_base_ = ['../_base_/methods/cipr.py', '../_base_/datasets/cars.py', '../_base_/datasets/cipr_views.py']

model = dict(num_classes=196)
_base_.train_dataloader.dataset.pipeline[1] = dict(
    type='mmpartgcd.TransformedViews', views=_base_.pop('cipr_views').cars
)
_resize = dict(type='torchvision/Resize', size=(224, 224), interpolation=2)
for _loader in (_base_.val_dataloader, _base_.test_dataloader):  # the whole image, resized to a square
    _loader.dataset.pipeline[1] = dict(type='mmpartgcd.TransformedViews', views=[[_resize]])
