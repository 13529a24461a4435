# The tables that tools/reproduce.py knows, each as its rows' configs.
apl-table1:
  - kmeans/kmeans_cub
  - gcd/gcd_cub
  - simgcd/simgcd_cub
  - apl/simgcd_cub
  - sptnet/sptnet_cub
  - apl/sptnet_cub
  - cms/cms_cub
  - apl/cms_cub
  - kmeans/kmeans_cars
  - gcd/gcd_cars
  - simgcd/simgcd_cars
  - apl/simgcd_cars
  - sptnet/sptnet_cars
  - apl/sptnet_cars
  - cms/cms_cars
  - apl/cms_cars
  - kmeans/kmeans_aircraft
  - gcd/gcd_aircraft
  - simgcd/simgcd_aircraft
  - apl/simgcd_aircraft
  - sptnet/sptnet_aircraft
  - apl/sptnet_aircraft
  - cms/cms_aircraft
  - apl/cms_aircraft
  - kmeans/kmeans_herbarium19
  - gcd/gcd_herbarium19
  - simgcd/simgcd_herbarium19
  - apl/simgcd_herbarium19
  - sptnet/sptnet_herbarium19
  - apl/sptnet_herbarium19
  - cms/cms_herbarium19
  - apl/cms_herbarium19
apl-table2:
  - apl/simgcd_cifar10
  - apl/simgcd_cifar100
  - apl/simgcd_imagenet100
apl-table3:
  - simgcd/simgcd_cars
  - apl/ablations/image_kmeans_cars
  - apl/ablations/priors_cars
  - apl/ablations/soft_queries_cars
  - apl/simgcd_cars
apl-table4:
  - apl/ablations/no_part_loss_cars
  - apl/ablations/part_contrast_cars
  - apl/ablations/all_min_cars
  - apl/ablations/diversity_cars
  - apl/simgcd_cars
cpu-table1:
  - cpu/kmeans_cub
  - cpu/gcd_cub
  - cpu/simgcd_cub
  - cpu/apl_simgcd_cub
  - cpu/apl_residual_simgcd_cub
  - cpu/cms_cub
  - cpu/apl_cms_cub
  - cpu/apl_residual_cms_cub
cpu-hosts:
  - cpu/simgcd_cub
  - cpu/apl_residual_simgcd_cub
  - cpu/simgcd_folder
  - cpu/apl_residual_simgcd_folder
  - cpu/cms_folder
  - cpu/apl_residual_cms_folder
cpu-table3:
  - cpu/simgcd_folder
  - cpu/ablations/image_kmeans_folder
  - cpu/ablations/priors_folder
  - cpu/ablations/soft_queries_folder
  - cpu/apl_simgcd_folder
cpu-table4:
  - cpu/ablations/no_part_loss_folder
  - cpu/ablations/part_contrast_folder
  - cpu/ablations/all_min_folder
  - cpu/ablations/diversity_folder
  - cpu/apl_simgcd_folder
pdisconet-table1:
  - pdisconet/resnet101_cub
  - pdisconet/parts4_cub
  - pdisconet/parts8_cub
  - pdisconet/pdisconet_cub
  - pdisconet/parts4_celeba
  - pdisconet/parts8_celeba
  - pdisconet/pdisconet_celeba
  - pdisconet/resnet101_partimagenet
  - pdisconet/pdisconet_partimagenet
  - pdisconet/parts25_partimagenet
  - pdisconet/parts50_partimagenet
part-baselines:
  - huang/huang_cub
  - huang/parts8_cub
  - huang/parts16_cub
  - huang/huang_celeba
  - huang/parts8_celeba
  - huang/parts16_celeba
  - huang/huang_partimagenet
  - huang/parts25_partimagenet
  - huang/parts50_partimagenet
  - dino_vit/dino_vit_cub
  - dino_vit/parts8_cub
  - dino_vit/parts16_cub
  - dino_vit/dino_vit_celeba
  - dino_vit/parts8_celeba
  - dino_vit/parts16_celeba
  - dino_vit/dino_vit_partimagenet
  - dino_vit/parts25_partimagenet
  - dino_vit/parts50_partimagenet
  - dff/dff_cub
  - dff/dff_celeba
  - scops/scops_cub
  - scops/scops_celeba
  - choudhury/choudhury_cub
pdisconet-table2:
  - pdisconet/pdisconet_cub
  - pdisconet/ablations/no_orthogonality_cub
  - pdisconet/ablations/no_equivariance_cub
  - pdisconet/ablations/no_presence_cub
  - pdisconet/ablations/no_concentration_cub
  - pdisconet/ablations/no_modulation_cub
  - pdisconet/ablations/no_dropout_cub
  - pdisconet/pdisconet_partimagenet
  - pdisconet/ablations/no_orthogonality_partimagenet
  - pdisconet/ablations/no_equivariance_partimagenet
  - pdisconet/ablations/no_presence_partimagenet
  - pdisconet/ablations/no_concentration_partimagenet
  - pdisconet/ablations/no_modulation_partimagenet
  - pdisconet/ablations/no_dropout_partimagenet
pdisconet-table3:
  - pdisconet/ablations/dropout10_cub
  - pdisconet/ablations/dropout30_cub
  - pdisconet/parts8_cub
  - pdisconet/ablations/dropout70_cub
  - pdisconet/ablations/dropout90_cub
pdisconet-table4:
  - pdisconet/noise_cub
cpu-parts:
  - cpu/resnet18_cub
  - cpu/pdisconet_cub
  - cpu/pdiscoformer_cub
baselines-cub:
  - selex/selex_cub
  - infosieve/infosieve_cub
  - pim/pim_cub
  - cipr/cipr_cub
  - dccl/dccl_cub
  - promptcal/promptcal_cub
  - gpc/gpc_cub
  - uno/uno_cub
  - rankstats/rankstats_cub
  - orca/orca_cub
baselines-cars:
  - selex/selex_cars
  - infosieve/infosieve_cars
  - pim/pim_cars
  - cipr/cipr_cars
  - dccl/dccl_cars
  - promptcal/promptcal_cars
  - gpc/gpc_cars
  - uno/uno_cars
  - rankstats/rankstats_cars
  - orca/orca_cars
baselines-aircraft:
  - selex/selex_aircraft
  - infosieve/infosieve_aircraft
  - promptcal/promptcal_aircraft
  - gpc/gpc_aircraft
  - uno/uno_aircraft
  - rankstats/rankstats_aircraft
  - orca/orca_aircraft
baselines-herbarium19:
  - selex/selex_herbarium19
  - infosieve/infosieve_herbarium19
  - pim/pim_herbarium19
  - promptcal/promptcal_herbarium19
  - uno/uno_herbarium19
  - rankstats/rankstats_herbarium19
  - orca/orca_herbarium19
baselines-cifar10:
  - selex/selex_cifar10
  - infosieve/infosieve_cifar10
  - pim/pim_cifar10
  - cipr/cipr_cifar10
  - dccl/dccl_cifar10
  - promptcal/promptcal_cifar10
  - gpc/gpc_cifar10
  - uno/uno_cifar10
  - rankstats/rankstats_cifar10
  - orca/orca_cifar10
baselines-cifar100:
  - selex/selex_cifar100
  - infosieve/infosieve_cifar100
  - pim/pim_cifar100
  - cipr/cipr_cifar100
  - dccl/dccl_cifar100
  - promptcal/promptcal_cifar100
  - gpc/gpc_cifar100
  - uno/uno_cifar100
  - rankstats/rankstats_cifar100
  - orca/orca_cifar100
baselines-imagenet100:
  - selex/selex_imagenet100
  - infosieve/infosieve_imagenet100
  - pim/pim_imagenet100
  - cipr/cipr_imagenet100
  - dccl/dccl_imagenet100
  - promptcal/promptcal_imagenet100
  - gpc/gpc_imagenet100
  - uno/uno_imagenet100
  - rankstats/rankstats_imagenet100
  - orca/orca_imagenet100
selex-dinov2:
  - selex/selex_dinov2_cub
  - selex/selex_dinov2_cars
  - selex/selex_dinov2_aircraft
  - selex/selex_dinov2_herbarium19
cpu-baselines:
  - cpu/kmeans_cub
  - cpu/rankstats_cub
  - cpu/uno_cub
  - cpu/orca_cub
  - cpu/gcd_cub
  - cpu/pim_cub
  - cpu/gpc_cub
  - cpu/cipr_cub
  - cpu/dccl_cub
  - cpu/promptcal_cub
  - cpu/infosieve_cub
  - cpu/selex_cub
  - cpu/simgcd_cub
  - cpu/sptnet_cub
  - cpu/cms_cub
  - cpu/apl_gcd_cub
  - cpu/apl_selex_cub
  - cpu/apl_simgcd_cub
  - cpu/apl_sptnet_cub
  - cpu/apl_cms_cub
cpu-part-baselines:
  - cpu/huang_cub
  - cpu/dino_vit_cub
  - cpu/dff_cub
  - cpu/scops_cub
  - cpu/choudhury_cub
