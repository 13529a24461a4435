# APL's parts with a soft assignment of patches, which makes the parts' vectors less noisy. Part clustering uses them.
_base_ = ['apl.py']

apl = dict(neck=dict(hard=False, pooling=dict(saliency_exponent=1.5)))
