# What APL changes in its base method. A config lists this beside that method's config and sets `model = _base_.apl`.
# The paper leaves the pooling, the number of parts and the temperatures open; docs/apl.md has our choices.
_base_ = ['apl_class_token.py', 'apl_residual.py']

apl = _base_.pop('residual')
