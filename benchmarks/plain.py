"""Eager-mode baselines of the workloads in ``ours``, implemented from the papers' equations. fp32 by default."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import timm
import torch
import torch.nn.functional as F
from PIL import Image
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.linear_model import LinearRegression
from sklearn.metrics import normalized_mutual_info_score
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms as T
from torchvision.transforms.functional import affine

from mmpartgcd.datasets import DiscoveryDataset, PartDataset
from mmpartgcd.evaluation import compute_discovery_accuracy

from .job import Job, average_after_warmup, measure_last_epoch, measure_seconds

_TENSOR = [T.ToTensor(), T.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)]
_RESIZE = T.Resize(256, T.InterpolationMode.BICUBIC)
_RANDOM = T.Compose([_RESIZE, T.RandomCrop(224), T.RandomHorizontalFlip(), *_TENSOR])
_CENTER = T.Compose([_RESIZE, T.CenterCrop(224), *_TENSOR])


class ViewDataset(Dataset):
    def __init__(self, samples: list[dict], *transforms: Callable) -> None:
        self.samples, self.transforms = samples, transforms

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[list[Tensor], dict]:
        sample = self.samples[index]
        image = Image.open(sample['img_path']).convert('RGB')
        metadata = {key: sample[key] for key in ('label', 'gt_label', 'keypoints') if key in sample}
        return [transform(image) for transform in self.transforms], metadata | {'width': image.width}


def _build_loader(job: Job, samples: list[dict], size: int, *transforms: Callable) -> DataLoader:
    return DataLoader(ViewDataset(samples, *transforms), size, num_workers=0 if job.device.type == 'cpu' else 8)


def read_discovery_samples(job: Job) -> list[dict]:
    root = job.create_subset(job.image_count)
    return DiscoveryDataset(dict(type='mmpartgcd.CUB'), str(root), 'cub', test_mode=True).data_list


def _build_discovery_model(job: Job, outputs: int) -> tuple[Callable, torch.optim.Optimizer]:
    """Return a function from views to normalized projections and cosine logits, and the optimizer."""
    timm.layers.set_fused_attn(False)
    vit: Any = timm.create_model('vit_base_patch16_224', num_classes=0).requires_grad_(False)
    vit.blocks[-1].requires_grad_(True)
    mlp = nn.Sequential(nn.Linear(768, 2048), nn.GELU(), nn.Linear(2048, 2048), nn.GELU(), nn.Linear(2048, outputs))
    classes = nn.Linear(768, 200, bias=False)

    def run_model(views: list[Tensor]) -> tuple[Tensor, Tensor]:
        with torch.autocast(job.device.type, torch.float16, enabled=job.precision == 'fp16'):
            features = vit(torch.cat(views).to(job.device))
            return F.normalize(mlp(features).float()), (F.normalize(features) @ F.normalize(classes.weight).T).float()

    optimizer = torch.optim.SGD(nn.ModuleList([vit, mlp, classes]).to(job.device).parameters(), 1e-5, 0.9)
    run_model([torch.zeros(8, 3, 224, 224)])  # ours, too, has run once before it is measure_seconds
    return run_model, optimizer


def _compute_contrastive_loss(units: Tensor, groups: Tensor, temperature: float) -> Tensor:
    others = ~torch.eye(len(units), dtype=torch.bool, device=units.device)
    log_probabilities = (units @ units.T / temperature).masked_fill(~others, -1e9).log_softmax(dim=1)
    positive = (groups[:, None] == groups) & others
    return -((log_probabilities * positive).sum(dim=1) / positive.sum(dim=1)).mean()


def _step_optimizer(optimizer: torch.optim.Optimizer, loss: Tensor) -> float:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


def _compute_simgcd_loss(units: Tensor, logits: Tensor, labels: Tensor) -> Tensor:
    is_labelled, image_ids = labels >= 0, torch.arange(len(labels) // 2, device=labels.device).repeat(2)
    mean_prediction = (logits / 0.1).softmax(dim=1).mean(dim=0)
    teacher = (logits.detach() / 0.07).softmax(dim=1).roll(len(labels) // 2, 0)
    supervised = F.cross_entropy(logits[is_labelled] / 0.1, labels[is_labelled])
    supervised += _compute_contrastive_loss(units[is_labelled], labels[is_labelled], 0.07)
    unsupervised = F.cross_entropy(logits / 0.1, teacher) + _compute_contrastive_loss(units, image_ids, 1)
    unsupervised += 2 * (mean_prediction @ mean_prediction.log() + math.log(200))
    return 0.35 * supervised + 0.65 * unsupervised


def _measure_simgcd(job: Job, with_evaluation: bool) -> float:
    (run_model, optimizer), samples = _build_discovery_model(job, 256), read_discovery_samples(job)
    unlabelled = [sample for sample in samples if sample['label'] < 0]

    def run_epoch() -> None:
        for views, metadata in _build_loader(job, samples, job.batch_size, _RANDOM, _RANDOM):
            labels = metadata['label'].repeat(2).to(job.device)
            units, logits = run_model(views)
            _step_optimizer(optimizer, _compute_simgcd_loss(units, logits, labels))
        if with_evaluation:
            with torch.no_grad():
                logits = torch.cat([run_model(views)[1] for views, _ in _build_loader(job, unlabelled, 256, _CENTER)])
            truth = np.array([sample['gt_label'] for sample in unlabelled])
            compute_discovery_accuracy(logits.argmax(dim=1).cpu().numpy(), truth, 4)

    return measure_last_epoch(job, run_epoch)


def measure_simgcd_epoch(job: Job) -> float:
    return _measure_simgcd(job, with_evaluation=True)


def measure_simgcd_step(job: Job) -> float:
    return _measure_simgcd(job, with_evaluation=False) / math.ceil(job.image_count / job.batch_size)


def measure_cms_epoch(job: Job) -> float:
    (run_model, optimizer), samples = _build_discovery_model(job, 768), read_discovery_samples(job)

    @torch.no_grad()
    def embed_images(*transforms: Callable) -> Tensor:
        return torch.cat([run_model(views)[0] for views, _ in _build_loader(job, samples, job.batch_size, *transforms)])

    def run_epoch() -> None:
        memory = embed_images(_RANDOM, _RANDOM)
        for views, metadata in _build_loader(job, samples, job.batch_size, _RANDOM, _RANDOM):
            units, labels = run_model(views)[0], metadata['label'].repeat(2).to(job.device)
            shifted = F.normalize(units + memory[(units @ memory.T).topk(9).indices[:, 1:]].mean(dim=1))
            unsupervised = _compute_contrastive_loss(
                shifted, torch.arange(len(views[0])).repeat(2).to(job.device), 0.25
            )
            _step_optimizer(
                optimizer,
                0.35 * _compute_contrastive_loss(units[labels >= 0], labels[labels >= 0], 0.07) + 0.65 * unsupervised,
            )
        predictions = fcluster(linkage(embed_images(_CENTER).cpu(), 'ward'), job.class_count, 'maxclust')
        compute_discovery_accuracy(predictions, np.array([sample['gt_label'] for sample in samples]), 4)

    return measure_last_epoch(job, run_epoch)


class PartNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stages = timm.create_model('resnet101', features_only=True, out_indices=(3, 4))
        self.prototypes, self.classes = nn.Conv2d(3072, 17, 1, bias=False), nn.Linear(3072, 200, bias=False)
        self.modulation = nn.Parameter(torch.ones(17, 3072))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        third, fourth = self.stages(images.to(self.modulation.device))
        cells = torch.cat([F.interpolate(fourth, third.shape[2:], mode='bilinear', align_corners=True), third], dim=1)
        maps = (2 * self.prototypes(cells) - self.prototypes.weight.square().sum(dim=1)).softmax(dim=1)
        parts = (maps[:, :, None] * cells[:, None]).mean(dim=(3, 4))
        return parts, maps, self.classes(parts * self.modulation)[:, :-1].mean(dim=1)


def _compute_centroids(maps: Tensor) -> tuple[Tensor, Tensor]:
    """Return the centroids (B, T, 2) of ``maps`` and the coordinate grid (2, h, w), normalized by the map size."""
    grid = torch.stack(torch.meshgrid(*(torch.arange(n).to(maps) / n for n in maps.shape[2:]), indexing='ij'))
    return (maps[:, :, None] * grid).sum(dim=(3, 4)) / maps.sum(dim=(2, 3))[:, :, None].clamp(min=1e-9), grid


def read_part_samples(root: Any, split: str) -> list[dict]:
    return PartDataset(dict(type='mmpartgcd.CUB', with_keypoints=True), str(root), split).data_list


def measure_pdisconet_step(job: Job) -> float:
    net, samples = (
        PartNet().to(job.device),
        read_part_samples(job.create_subset(job.step_count * job.image_count, 1), 'train'),
    )
    optimizer, warp = torch.optim.Adam(net.parameters(), 1e-5), T.RandomAffine(90, (0.2, 0.2), (0.8, 1.2))
    augment = T.Compose(
        [T.Resize(448), T.RandomHorizontalFlip(), T.ColorJitter(0.1), warp, T.RandomCrop(448), T.ToTensor()]
    )
    batches = iter(_build_loader(job, samples, job.image_count, augment))

    def run_step() -> None:
        (images,), metadata = next(batches)
        parts, maps, logits = net(images)
        restored = affine(net(affine(images, 30, [0, 0], 1.2, [0]))[1], -30, [0, 0], 1 / 1.2, [0])
        (centers, grid), units = _compute_centroids(maps), F.normalize(parts, dim=2)
        loss = 2 * F.cross_entropy(logits, metadata['gt_label'].to(job.device))
        loss += 1000 * ((centers[..., None, None] - grid).square().sum(dim=2) * maps)[:, :-1].mean()
        loss += (units @ units.mT - torch.eye(17).to(units)).square().mean()
        loss -= F.cosine_similarity(maps[:, :-1].flatten(2), restored[:, :-1].flatten(2), dim=2).mean()
        _step_optimizer(optimizer, loss - F.avg_pool2d(maps[:, :, 2:-2, 2:-2], 3, 1).amax(dim=(0, 2, 3)).mean())

    return average_after_warmup([measure_seconds(run_step) for _ in range(job.step_count)])


@torch.no_grad()
def measure_pdisconet_evaluation(job: Job) -> float:
    """Time four evaluation passes: accuracy, regression fit, regression error and part agreement."""
    net, root = PartNet().to(job.device).eval(), job.create_subset(job.image_count, job.image_count)
    train, test = read_part_samples(root, 'train'), read_part_samples(root, 'test')
    whole, crop = T.Compose([T.Resize(448), T.ToTensor()]), T.Compose([T.Resize(448), T.CenterCrop(448), T.ToTensor()])

    def compute_positions(samples: list[dict]) -> tuple[Tensor, Tensor]:
        rows = [
            (_compute_centroids(net(x)[1])[0].cpu(), metadata['keypoints'])
            for (x,), metadata in _build_loader(job, samples, 1, whole)
        ]
        return torch.cat([row[0].flatten(1) for row in rows]), torch.cat([row[1].flatten(1) for row in rows])

    def run_evaluation() -> None:
        sum(
            (net(x)[2].argmax(dim=1).cpu() == metadata['gt_label']).sum()
            for (x,), metadata in _build_loader(job, test, 8, crop)
        )
        LinearRegression().fit(*compute_positions(train)).score(*compute_positions(test))
        predictions = []
        for (image,), metadata in _build_loader(job, test, 1, whole):
            parts = F.interpolate(net(image)[1], image.shape[2:], mode='bilinear')[0].argmax(dim=0).cpu()
            x, y = (metadata['keypoints'][0, :, :2] * image.shape[3] / metadata['width']).long().T
            predictions += parts[y.clamp(max=len(parts) - 1), x.clamp(max=parts.shape[1] - 1)].tolist()
        normalized_mutual_info_score(np.arange(len(predictions)) % 15, predictions)

    return measure_last_epoch(job, run_evaluation)


def measure_kmeans(job: Job, restarts: int) -> float:
    points, labels, _ = job.sample_features(6000, 200)
    pool = points[labels < 0]

    def compute_distances(centers: Tensor) -> Tensor:
        return torch.cat([(block[:, None] - centers).square().sum(dim=2) for block in pool.split(1024)])

    def run_restart() -> None:
        centers = torch.stack([points[labels == label].mean(dim=0) for label in range(100)])
        while len(centers) < 200:
            centers = torch.cat([centers, pool[compute_distances(centers).amin(dim=1).multinomial(1)]])
        for _ in range(200):
            clusters, previous = labels.masked_scatter(labels < 0, compute_distances(centers).argmin(dim=1)), centers
            centers = torch.stack([points[clusters == cluster].mean(dim=0).nan_to_num() for cluster in range(200)])
            if (centers - previous).norm(dim=1).sum() ** 2 < 1e-4:
                break

    return sum(measure_last_epoch(job, run_restart) for _ in range(restarts))


def measure_loader(job: Job) -> list[float]:
    batches = DataLoader(ViewDataset(read_discovery_samples(job), _RANDOM, _RANDOM), 128, drop_last=True)
    return [measure_seconds(lambda: sum(1 for _ in batches)) for _ in range(10)]
