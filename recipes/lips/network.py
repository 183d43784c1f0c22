"""Trains the lip network in PyTorch, to give the half-phones of the sound's alignment."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy, dropout
from tqdm import trange

from lipwise.features.lips import TIME_CONSTANTS
from lipwise.models.layers import Projection
from lipwise.models.units import SILENCE, PhoneUnits
from lipwise.models.visual.network import FUTURE, KERNELS, PAST, TAPS, LipNetwork
from lipwise.numeric import Floats, Ints
from lipwise.training.visual.mouths import Filmed, choose_inputs
from recipes.lips.cameras import varied

_CHANNELS, _POSITIONS, _WIDTH, _MASK_SIZE = (32, 32, 48), 6, 96, 48
_GAINS = torch.tensor([0.25, 1.3, 1.0])
"""Bring the thumbnail and its deltas to about one size."""
_CLIPS_AT_ONCE = 4
_SILENT_MARGIN = 14
"""Steps of silence kept after the speech. More would cost time and teach nothing."""
_MOST_BLENDED, _FACE_LOST = 0.2, 0.03


def _membership(units: PhoneUnits) -> Floats:
    """(groups, half-phones). A half-phone's logit sums its groups', so a rare one is like its kin."""
    speech, visemes, halves = units.kinships
    firsts = np.unique(halves, return_index=True)[1]
    groupings = speech, visemes, (halves + 1) // 2, halves
    return np.hstack([np.eye(kin.max() + 1, dtype=np.float32)[kin[firsts]] for kin in groupings]).T


def _array(tensor: torch.Tensor) -> Floats:
    return np.asarray(tensor.detach().numpy())


def _folded(weights: torch.Tensor, norm: nn.BatchNorm1d | nn.BatchNorm2d) -> Projection:
    scale = norm.weight / (norm.running_var + norm.eps).sqrt()
    return Projection.of(_array(weights.T * scale), _array(norm.bias - norm.running_mean * scale))


class _Trainee(nn.Module):
    def __init__(self, membership: Floats) -> None:
        super().__init__()
        channels = (1 + len(TIME_CONSTANTS), *_CHANNELS)
        self.spatial = nn.ModuleList(
            nn.Sequential(nn.Conv2d(given, made, *kernel, bias=False), nn.BatchNorm2d(made), nn.ReLU())
            for given, made, kernel in zip(channels, channels[1:], KERNELS, strict=False)
        )
        self.embedding, *temporal = (
            nn.Sequential(nn.Linear(inputs, _WIDTH, bias=False), nn.BatchNorm1d(_WIDTH), nn.ReLU())
            for inputs in (_POSITIONS * channels[-1] + _MASK_SIZE, *(_WIDTH * len(taps) for taps in TAPS))
        )
        self.temporal = nn.ModuleList(temporal)
        self.last = nn.Linear(_WIDTH, len(membership))
        nn.init.zeros_(self.last.weight)
        self.membership = torch.from_numpy(membership)

    def forward(self, masked: torch.Tensor, images: torch.Tensor) -> torch.Tensor:
        maps = (images * _GAINS).permute(0, 3, 1, 2)
        for layer in self.spatial:
            maps = layer(maps)
        both = torch.hstack([dropout(maps.permute(0, 2, 3, 1).flatten(1), 0.2), dropout(masked, 0.5)])
        rows = self.embedding(both) * (torch.rand(len(both), 1) > _FACE_LOST)
        for layer, taps in zip(self.temporal, TAPS, strict=True):
            shifted = [rows[tap - taps[0] :][: len(rows) - taps[-1] + taps[0]] for tap in taps]
            rows = shifted[taps.index(0)] + layer(dropout(torch.hstack(shifted), 0.2))
        return self.last(dropout(rows, 0.2)) @ self.membership


def _trimmed(clip: Filmed) -> Filmed:
    return replace(clip, labels=clip.labels[: np.flatnonzero(clip.labels != SILENCE)[-1] + _SILENT_MARGIN])


def train(talkers: Sequence[Sequence[Filmed]], units: PhoneUnits, updates: int, seed: int = 0) -> LipNetwork:
    """`talkers` holds the clips of each. One with few clips is shown more often than their share."""
    rng, membership = np.random.default_rng(seed), _membership(units)
    torch.manual_seed(seed)
    clips = [clip for own in talkers for clip in own]
    inputs = choose_inputs(clips, _MASK_SIZE, rng)
    states = np.bincount(np.concatenate([clip.labels for clip in clips]), minlength=units.state_count)
    clips = [replace(clip, labels=units.kinships[-1][clip.labels]) for clip in map(_trimmed, clips)]
    shares = np.array([len(own) ** -0.5 for own in talkers for _ in own])
    counts = np.bincount(np.concatenate([clip.labels for clip in clips]), minlength=membership.shape[1]) + 3
    log_prior = torch.from_numpy(np.log(counts / counts.sum()).astype(np.float32))

    def batch() -> tuple[Floats, Floats, Ints]:
        chosen = rng.choice(len(clips), _CLIPS_AT_ONCE, p=shares / shares.sum())
        frames, images, labels = map(
            np.concatenate, zip(*(varied(clips[i], rng) for i in chosen), strict=True)
        )
        return inputs.masked(frames, np.ones(len(labels), np.float32)), images, labels

    model = _Trainee(membership).to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.15, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, updates, pct_start=0.1)
    for _ in trange(updates, desc="lips", leave=False, disable=None):
        masked, images, labels = map(torch.from_numpy, batch())
        # Blending each step with another keeps the network from learning so few clips by heart.
        share, half = rng.uniform(0, _MOST_BLENDED), len(labels) // 2
        masked, images = (rows.lerp(rows.roll(half, 0), share) for rows in (masked.float(), images))
        logits = model(masked, images) + log_prior  # Which leaves the network to learn likelihoods.
        own, other = (cross_entropy(logits, given[PAST:-FUTURE]) for given in (labels, labels.roll(half)))
        optimiser.zero_grad()
        own.lerp(other, share).backward()
        optimiser.step()
        schedule.step()
    model.spatial[0][0].weight.data *= _GAINS[:, None, None]
    return LipNetwork(
        inputs,
        tuple(_folded(conv.weight.permute(0, 2, 3, 1).flatten(1), norm) for conv, norm, _ in model.spatial),
        _folded(model.embedding[0].weight, model.embedding[1]),
        tuple(_folded(linear.weight, norm) for linear, norm, _ in model.temporal),
        Projection.of(_array(model.last.weight.T) @ membership, _array(model.last.bias) @ membership),
        states[units.halves],
    )
