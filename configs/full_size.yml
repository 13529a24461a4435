# The full-size runs that `mmpartgcd reproduce-remaining` trains, in priority order.
# A target is a config or a table of tables.yml. `live` disables cached views.

# The rows of the README's table.
headline:
  - configs/gcd/gcd_cub.py
  - configs/simgcd/simgcd_cub.py
  - configs/apl/simgcd_cub.py
  - configs/cms/cms_cub.py
  - configs/apl/cms_cub.py
  - configs/part_clustering/frozen_cub.py
  - configs/simgcd/simgcd_cars.py
  - configs/apl/simgcd_cars.py
  - configs/pdisconet/pdisconet_cub.py

groups:
  - seeds: [0]
    targets: &main
      - configs/simgcd/simgcd_cub.py
      - configs/apl/simgcd_cub.py
      - configs/simgcd/simgcd_cars.py
      - configs/apl/simgcd_cars.py
      - configs/pdisconet/pdisconet_cub.py
      - configs/cms/cms_cub.py
      - configs/apl/cms_cub.py
      - configs/gcd/gcd_cub.py
  - seeds: [1, 2]
    targets: *main
  - seeds: [0, 1, 2]
    live: true
    targets:
      - configs/part_clustering/self_training_cub.py
      - configs/part_clustering/self_training_cars.py
      - configs/part_clustering/self_training_dinov2_cub.py
      - configs/part_clustering/self_training_dinov2_cars.py
  - seeds: [0]
    live: true
    targets: [configs/simgcd/simgcd_cub.py]
  - seeds: [0]
    targets: &others
      - configs/part_clustering/frozen_cub.py
      - configs/part_clustering/frozen_cars.py
      - configs/part_clustering/frozen_dinov2_cub.py
      - configs/part_clustering/frozen_dinov2_cars.py
      - configs/part_clustering/kernel_cub.py
      - configs/part_clustering/kernel_cars.py
      - configs/part_clustering/kernel_dinov2_cub.py
      - configs/part_clustering/kernel_dinov2_cars.py
      - configs/apl/ablations/no_part_loss_cub.py
      - configs/apl/ablations/class_token_cub.py
      - configs/pdisconet/parts4_cub.py
      - configs/pdisconet/parts8_cub.py
      - configs/pdiscoformer/pdiscoformer_cub.py
      - configs/cure/cure_cub.py
      - configs/cure/cure_cars.py
      - baselines-cub
      - configs/kmeans/kmeans_cub.py
      - configs/kmeans/kmeans_cars.py
      - configs/gcd/gcd_cars.py
      - configs/cms/cms_cars.py
      - configs/apl/cms_cars.py
      - baselines-cars
      - apl-table3
      - apl-table4
      - configs/huang/huang_cub.py
      - configs/dino_vit/dino_vit_cub.py
      - configs/dff/dff_cub.py
      - configs/scops/scops_cub.py
      - configs/choudhury/choudhury_cub.py
      - configs/sptnet/sptnet_cub.py
      - configs/apl/sptnet_cub.py
  - seeds: [1, 2]
    targets: *others
