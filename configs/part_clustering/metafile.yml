Collections:
  - Name: Part clustering
    README: configs/part_clustering/README.md

Models:
  - Name: part-clustering-frozen-cub
    In Collection: Part clustering
    Config: configs/part_clustering/frozen_cub.py
  - Name: part-clustering-frozen-cars
    In Collection: Part clustering
    Config: configs/part_clustering/frozen_cars.py
  - Name: part-clustering-frozen-dinov2-cub
    In Collection: Part clustering
    Config: configs/part_clustering/frozen_dinov2_cub.py
  - Name: part-clustering-frozen-dinov2-cars
    In Collection: Part clustering
    Config: configs/part_clustering/frozen_dinov2_cars.py
  - Name: part-clustering-kernel-cub
    In Collection: Part clustering
    Config: configs/part_clustering/kernel_cub.py
  - Name: part-clustering-kernel-cars
    In Collection: Part clustering
    Config: configs/part_clustering/kernel_cars.py
  - Name: part-clustering-kernel-dinov2-cub
    In Collection: Part clustering
    Config: configs/part_clustering/kernel_dinov2_cub.py
  - Name: part-clustering-kernel-dinov2-cars
    In Collection: Part clustering
    Config: configs/part_clustering/kernel_dinov2_cars.py
  - Name: part-clustering-self-training-cub
    In Collection: Part clustering
    Config: configs/part_clustering/self_training_cub.py
  - Name: part-clustering-self-training-cars
    In Collection: Part clustering
    Config: configs/part_clustering/self_training_cars.py
  - Name: part-clustering-self-training-dinov2-cub
    In Collection: Part clustering
    Config: configs/part_clustering/self_training_dinov2_cub.py
  - Name: part-clustering-self-training-dinov2-cars
    In Collection: Part clustering
    Config: configs/part_clustering/self_training_dinov2_cars.py
