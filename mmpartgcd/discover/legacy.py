"""Migration of discovery formats 1 and 2, which stored all state in ``model.pth``. That file is not modified."""

from pathlib import Path

import torch
import torch.nn.functional as F

from ..clustering import Partition, Whitening, build_neighbor_graph, classify_members
from ..utils.errors import InputError
from .clustering_state import ClusteringState, store_clustering
from .encoder_config import hash_encoder_config
from .ingest import register_files, register_images, store_encoded_images
from .model_file import read_model_file
from .names import NameIndex, normalize_name
from .project import Project
from .records import DATABASE_FILE, MODEL_FILE, EncodedImages


def migrate_discovery(project: Project) -> None:
    """Fill the empty database of ``project`` with the stored labels, features and clusters, in one transaction."""
    saved, database = read_model_file(project.directory / MODEL_FILE), project.database
    if saved['discovery_format'] >= 3:
        raise InputError(f'{project.directory / DATABASE_FILE} is missing or empty. Restore it from a backup.')
    weights, encoder_key = saved['state_dict'], hash_encoder_config(saved['model_config'], saved['view_count'])
    features, clusters = F.normalize(saved['features'], dim=1), weights['assigner.memory_categories']
    whitening = Whitening(weights['assigner.mean'], weights['assigner.projection'])
    stability = weights.get('assigner.memory_trust', torch.ones(len(features)))  # format 1 stored none
    with database.transaction():
        database.set_settings(encoder=encoder_key, directory=str(project.directory))
        ids_by_thumbnail = register_images(database, saved['copies'])
        image_ids = [ids_by_thumbnail[name] for name in saved['copies']]
        files = {Path(path): image_ids[row] for path, row in saved['rows'].items()}
        register_files(database, files, {Path(path): reason for path, reason in saved['skipped'].items()})
        encoded = EncodedImages(features.numpy(), saved['parts'].numpy(), saved['maps'].numpy())
        store_encoded_images(database, encoder_key, image_ids, encoded)

        names, known_names = NameIndex(database), [normalize_name(name) for name in saved['known']]
        category_ids = [names.create_category(name) for name in known_names]
        category_ids += [names.create_category() for _ in weights['assigner.anchors'][len(known_names) :]]
        for image_id, label in zip(image_ids, saved['labels'].tolist(), strict=True):
            if label >= 0:
                database.upsert_rows('decisions', [(image_id, category_ids[label], None, 0, 'input')])
                database.execute('UPDATE images SET input_label = ? WHERE id = ?', known_names[label], image_id)

        graph = build_neighbor_graph(whitening(features))
        partition = Partition(clusters, clusters)
        members = classify_members(graph, partition, stability)
        state = ClusteringState(whitening, graph, partition, stability, members, saved['labels'] >= 0)
        store_clustering(project, image_ids, state, category_ids, run=0)
        points = [(image_ids[int(row)], x, y) for row, x, y in saved['layout'].tolist()]
        database.set_settings(layout={'image_count': len(image_ids), 'points': points})
