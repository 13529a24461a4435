_base_ = ['gcd.py']

# Each loss is computed on the class token and, at 0.35 times the weight, on the prompt tokens.
_prompts = dict(
    features='prompt_features',
    embeddings='prompt_embeddings',
    teacher_features='teacher_prompt_features',
    teacher_embeddings='teacher_prompt_embeddings',
    queue='prompt_queue',
    queue_labels='prompt_queue_labels',
)
_reads = dict(embeddings='prompt_embeddings')

# GCD's losses, trained first unless load_from names their last checkpoint.
first_stage = dict(
    model=dict(
        teacher_momentum=None,
        states=dict(
            queue=None,
            prompt_queue=None,
            reference=dict(type='mmpartgcd.ReferenceBatch', data_root='data/imagenet/train'),
        ),
        losses=dict(
            _base_.model.losses,
            affinity=None,
            prompt_affinity=None,
            prompt_supcon=dict(type='mmpartgcd.SupConLoss', reads=_reads, loss_weight=0.35 * 0.35),
            prompt_infonce=dict(type='mmpartgcd.InfoNCELoss', reads=_reads, loss_weight=0.35 * 0.65),
            reference=dict(type='mmpartgcd.FeatureDistillationLoss', schedule=[(0, 0.5), (4, 0.108), (5, 0)]),
        ),
    ),
    optim_wrapper=_base_.optim_wrapper.copy(),
    param_scheduler=_base_.param_scheduler.copy(),
    train_cfg=dict(max_epochs=200),
    default_hooks=dict(second_stage=None),
)

model = dict(
    backbone=dict(type='mmpartgcd.PromptedViT'),
    more_heads=dict(prompt=_base_.model.head.copy()),
    teacher_momentum=0.999,
    states=dict(
        queue=dict(type='mmpartgcd.FeatureQueue', reads=dict(features='teacher_features')),
        prompt_queue=dict(type='mmpartgcd.FeatureQueue', reads=dict(features='teacher_prompt_features')),
    ),
    losses=dict(
        _delete_=True,
        affinity=dict(type='mmpartgcd.AffinityLoss'),
        prompt_affinity=dict(type='mmpartgcd.AffinityLoss', reads=_prompts, swap_views=True, loss_weight=0.35),
    ),
)
default_hooks = dict(
    second_stage=dict(type='mmpartgcd.SecondStageHook', reinitialized_modules=['more_heads', 'states', 'losses'])
)
train_cfg = dict(max_epochs=100)
