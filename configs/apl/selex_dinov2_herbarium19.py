_base_ = ['../selex/selex_dinov2_herbarium19.py', '../_base_/models/apl.py']

model = _base_.apl
