"""Trains the voice network to tell the background speakers apart. The only module that needs PyTorch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from lipwise.features.voice import BANDS, network_input
from lipwise.models.storage import Arrays
from lipwise.models.voices.network import LAYERS, VARIANCE_FLOOR, Layer, VoiceNetwork
from lipwise.numeric import Floats
from lipwise.training.voices.channels import Channels, looped_excerpt

FRAME_WIDTH, EMBEDDING_WIDTH = 384, 192
BATCH, EXCERPT_FRAMES = 64, 96
LEARNING_RATE = 7e-3
MARGIN, SHARPNESS = 0.2, 25.0


class _Convolution(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, inputs: int, layer: Layer) -> None:
        super().__init__()
        self.layer = layer
        fan_in = layer.size**2 * inputs
        self.weights = nn.Parameter(torch.randn(layer.channels, fan_in) / (3 * fan_in) ** 0.5)
        self.norm = nn.BatchNorm2d(layer.channels)

    def forward(self, maps: Tensor) -> Tensor:
        channels, size, stride = self.layer
        kernel = self.weights.view(channels, size, size, -1).permute(0, 3, 1, 2)
        return self.norm(functional.conv2d(maps, kernel, None, stride, size // 2)).relu_()

    def export(self) -> tuple[Tensor, Tensor]:
        """Weights and bias, with the batch normalisation folded in."""
        norm: Any = self.norm
        scale = norm.weight / (norm.running_var + norm.eps).sqrt()
        return scale[:, None] * self.weights, norm.bias - scale * norm.running_mean


class _Network(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList()
        channels, bands = 1, BANDS
        for layer in LAYERS:
            self.layers.append(_Convolution(channels, layer))
            channels, bands = layer.channels, bands // layer.stride[1]
        self.frame = _Convolution(channels * bands, Layer(FRAME_WIDTH, 1))
        self.norm = nn.BatchNorm1d(2 * FRAME_WIDTH)
        self.embedding = nn.Linear(2 * FRAME_WIDTH, EMBEDDING_WIDTH)

    def forward(self, inputs: Tensor) -> Tensor:
        """(batch, frames, bands) to (batch, `EMBEDDING_WIDTH`)."""
        maps = inputs[..., None].permute(0, 3, 1, 2)
        for layer, convolution in zip(LAYERS, self.layers, strict=True):
            maps = maps + convolution(maps) if layer.residual else convolution(maps)
        columns = maps.permute(0, 2, 3, 1).flatten(2)[:, :, None].permute(0, 3, 1, 2)
        frames = self.frame(columns).permute(0, 2, 3, 1)[:, :, 0].float()
        mean = frames.mean(1)
        deviation = ((frames * frames).mean(1) - mean * mean + VARIANCE_FLOOR).sqrt()
        return self.embedding(self.norm(torch.cat([mean, deviation], 1)))

    def export(self) -> VoiceNetwork:
        """Without the embedding layer, which keeps little but what parts the training speakers."""
        pairs = {str(number): layer.export() for number, layer in enumerate(self.layers)}
        weights, bias = self.frame.export()
        pairs["frame"] = weights.T, bias
        arrays: Arrays = {
            f"{name}.{part}": np.ascontiguousarray(tensor.detach().numpy())
            for name, pair in pairs.items()
            for part, tensor in zip(("weights", "bias"), pair, strict=True)
        }
        return VoiceNetwork(arrays)


def _example(voice: Floats, channels: Channels, rng: Generator) -> Floats:
    inputs = network_input(channels.apply(looped_excerpt(voice, EXCERPT_FRAMES, rng)))
    if rng.random() < 0.6:
        width = rng.integers(3, 16)
        first = rng.integers(-width // 2, BANDS - width // 2)
        inputs[:, max(first, 0) : first + width] = 0
    return inputs


def train_network(voices: Sequence[Floats], channels: Channels, steps: int, rng: Generator) -> VoiceNetwork:
    """Each of `voices`, the band powers of speech, is one class of an additive-margin softmax."""
    torch.manual_seed(int(rng.integers(2**31)))
    network = _Network()
    classes = nn.Parameter(0.05 * torch.randn(len(voices), EMBEDDING_WIDTH))
    matrices = [parameter for parameter in network.parameters() if parameter.ndim == 2]
    vectors = [parameter for parameter in network.parameters() if parameter.ndim == 1]
    optimisers = [
        torch.optim.Muon(
            matrices, weight_decay=0.25, momentum=0.9, ns_steps=4, adjust_lr_fn="match_rms_adamw"
        ),
        torch.optim.AdamW([*vectors, classes], weight_decay=0.1, fused=True),
    ]
    shares = np.sqrt([len(voice) for voice in voices])
    half_precision = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    progress = trange(steps, desc="voice network", disable=None)
    for step in progress:
        done = step / steps
        chosen = rng.choice(len(voices), BATCH, p=shares / shares.sum())
        inputs = np.array([_example(voices[index], channels, rng) for index in chosen], np.float32)
        with torch.autocast("cpu", torch.bfloat16, enabled=half_precision):
            embeddings = network(torch.from_numpy(inputs))
        cosines = functional.normalize(embeddings.float()) @ functional.normalize(classes).T
        labels = torch.from_numpy(chosen)
        margins = MARGIN * min(1, 2 * done) * functional.one_hot(labels, len(voices))
        loss = functional.cross_entropy(SHARPNESS * (cosines - margins), labels)
        loss.backward()
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(0.02 + 30 * done, 1 - done)
            optimiser.step()
            optimiser.zero_grad()
        progress.set_postfix(loss=f"{loss.item():.2f}", refresh=False)
    return network.export()
