# The scope stays mmpretrain's, so that its components need no prefix and ours work in its tools.
default_scope = 'mmpretrain'

default_hooks = dict(
    runtime_info=dict(type='mmpartgcd.DeferredRuntimeInfoHook'),
    logger=dict(type='LoggerHook', interval=20),
    checkpoint=dict(type='mmpartgcd.SafeCheckpointHook'),
    setup_validation=dict(type='mmpartgcd.SetupValidationHook'),
    autotuning=dict(type='mmpartgcd.CudnnAutotuningHook'),
    progress=dict(type='mmpartgcd.MethodStateHook'),
    # train_views=0 is live augmentation. Any other number trains from that many cached views of each image.
    view_bank=dict(type='mmpartgcd.FeatureCacheHook', train_views=0),
    warm_start=dict(type='mmpartgcd.WarmStartHook', prototypes=False),
    split_check=dict(type='mmpartgcd.SplitCheckHook'),
    assigner=dict(type='mmpartgcd.AssignerHook'),
    metrics_file=dict(type='mmpartgcd.MetricsFileHook'),
)

env_cfg = dict(
    cudnn_benchmark=True, mp_cfg=dict(mp_start_method='fork', opencv_num_threads=0), dist_cfg=dict(backend='nccl')
)
# A train_dataloader.batch_size that equals auto_scale_lr.base_batch_size is divided among the processes.
split_global_batch = True
randomness = dict(seed=0)
log_level = 'INFO'
load_from = None
resume = False
