"""The network of `lipwise.models.acoustic.network` in PyTorch, and its training loop."""

import copy
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from lipwise.features.audio import DIMENSIONS
from lipwise.models.acoustic.network import NORM_EPSILON, Network
from lipwise.models.layers import Projection
from lipwise.models.units import PhoneUnits
from lipwise.numeric import Floats
from recipes.english.batches import GAP, OWN_VOICE_STEPS, batches
from recipes.english.loss import ACOUSTIC_SCALE, SequenceLoss
from recipes.english.muon import Muon
from recipes.english.scenes import Scenes

WIDTH, HIDDEN, TAPS = 256, 512, GAP + 1
LAGS = (1, 0, 1, 0, 1, 0, 0, 0)
BATCH_STEPS = 4096
LEARNING_RATE = 1.5e-3
OWN_VOICE_WEIGHT = 0.03
_HAS_BFLOAT16 = torch.ops.mkldnn._is_mkldnn_bf16_supported()


class Block(nn.Module):
    def __init__(self, lag: int) -> None:
        super().__init__()
        self.lag = lag
        self.filters = nn.Parameter(0.3 * torch.randn(TAPS, WIDTH))
        self.expand, self.contract = nn.Linear(WIDTH, HIDDEN), nn.Linear(HIDDEN, WIDTH, bias=False)

    def forward(self, rows: Tensor, inside: Tensor) -> Tensor:
        padded = functional.pad(rows * inside, (0, 0, TAPS - 1 - self.lag, self.lag))
        mixed = sum(self.filters[tap] * padded[tap : tap + len(rows)] for tap in range(TAPS))
        hidden = self.expand(functional.rms_norm(mixed, (WIDTH,), eps=NORM_EPSILON))
        return rows + self.contract(functional.relu(hidden) * hidden)


class Trainee(nn.Module):
    def __init__(self, units: PhoneUnits) -> None:
        super().__init__()
        states = units.state_count
        self.first = nn.Linear(DIMENSIONS, WIDTH)
        self.blocks = nn.ModuleList(Block(lag) for lag in LAGS)
        # A state's weights are its phone half's plus its own, so rare contexts learn from common ones.
        family = units.kinships[-1]
        self.family_weights = nn.Parameter(torch.zeros(family.max() + 1, WIDTH))
        self.own_weights = nn.Parameter(torch.zeros(states, WIDTH))
        self.bias = nn.Parameter(torch.zeros(states))
        self.own_voice = nn.Linear(WIDTH, OWN_VOICE_STEPS)
        self.register_buffer("family", torch.from_numpy(family))
        self.register_buffer("prior", torch.full((states,), 1 / states))
        self.register_buffer("whitening", torch.eye(DIMENSIONS))
        self.register_buffer("centre", torch.zeros(DIMENSIONS))

    def whiten_like(self, frames: Floats) -> None:
        spread = frames.std(axis=0)
        values, vectors = np.linalg.eigh(np.corrcoef(frames.T))
        self.whitening[:] = torch.from_numpy(vectors / np.sqrt(values + 0.05) @ vectors.T / spread[:, None])
        self.centre[:] = torch.from_numpy(frames.mean(axis=0))

    @torch.no_grad()
    def start_from(self, network: Network) -> None:
        """The reverse of `export`, once the whitening and the prior are set. Added taps start at zero."""
        first, last = (torch.tensor(layer.weights) for layer in (network.first, network.last))
        self.first.weight[:] = torch.linalg.solve(self.whitening, first).T
        self.first.bias[:] = torch.tensor(network.first.bias) + self.centre @ first
        for i, block in enumerate(self.blocks):
            block.filters[:] = functional.pad(torch.tensor(network.filters[i]), (0, 0, TAPS, 0))[-TAPS:]
            block.expand.weight[:] = torch.tensor(network.expand[i]).T
            block.expand.bias[:] = torch.tensor(network.expand_bias[i])
            block.contract.weight[:] = torch.tensor(network.contract[i]).T
        weights = last.T / ACOUSTIC_SCALE
        self.family_weights.index_reduce_(0, self.family, weights, "mean", include_self=False)
        self.own_weights[:] = 2 * (weights - self.family_weights[self.family])
        self.bias[:] = torch.tensor(network.last.bias) / ACOUSTIC_SCALE + self.prior.log()

    def last_weights(self) -> Tensor:
        return self.family_weights[self.family] + 0.5 * self.own_weights

    def forward(self, frames: Tensor, inside: Tensor) -> tuple[Tensor, Tensor]:
        white = (frames - self.centre) @ self.whitening
        with torch.autocast("cpu", torch.bfloat16, enabled=_HAS_BFLOAT16):
            rows = self.first(white).float()
            for block in self.blocks:
                rows = block(rows, inside[:, None])
            rows = functional.rms_norm(rows, (WIDTH,), eps=NORM_EPSILON)
            return functional.linear(rows, self.last_weights(), self.bias), self.own_voice(rows)

    @torch.no_grad()
    def export(self) -> Network:
        def array(tensor: Tensor) -> Floats:
            return np.ascontiguousarray(tensor.detach().numpy())

        def stacked(part: Callable[[Block], Tensor]) -> Floats:
            return array(torch.stack([part(block) for block in self.blocks]))

        first = self.whitening @ self.first.weight.T
        return Network(
            first=Projection(array(first), array(self.first.bias - self.centre @ first)),
            filters=stacked(lambda block: block.filters),
            lags=np.array(LAGS),
            expand=stacked(lambda block: block.expand.weight.T),
            expand_bias=stacked(lambda block: block.expand.bias),
            contract=stacked(lambda block: block.contract.weight.T),
            last=Projection(
                array(ACOUSTIC_SCALE * self.last_weights().T),
                array(ACOUSTIC_SCALE * (self.bias - self.prior.log())),
            ),
            own_voice=(Projection(array(self.own_voice.weight.T), array(self.own_voice.bias)),),
        )


def train(
    scenes: Scenes, loss: SequenceLoss, updates: int, checkpoint: Path, start: Network | None = None
) -> Network:
    """Goes on from `checkpoint` if there is one. Gives a running average of the weights."""
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    model = Trainee(scenes.units)
    sample = next(batches(scenes, 30 * BATCH_STEPS))
    model.whiten_like(sample.frames[sample.inside])
    counts = np.bincount(sample.rough_states, minlength=len(model.prior))
    model.prior[:] = torch.from_numpy(counts / counts.sum() + 2e-5)
    if start:
        model.start_from(start)
    average = copy.deepcopy(model)
    matrices = [layer.weight for block in model.blocks for layer in (block.expand, block.contract)]
    others = [p for p in model.parameters() if not any(p is matrix for matrix in matrices)]
    optimisers = [
        Muon(matrices),
        torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.02, fused=True),
    ]
    saved, done = [model, average, *optimisers], 0
    if checkpoint.exists():
        done, *states = torch.load(checkpoint)
        for part, state in zip(saved, states, strict=True):
            part.load_state_dict(state)
    scenes.rng = np.random.default_rng(done)
    stream = batches(scenes, BATCH_STEPS)
    forward, running = torch.compile(model), None
    for update in (progress := trange(done, updates, initial=done, total=updates, mininterval=20)):
        batch = next(stream)
        logits, own_voice = forward(torch.from_numpy(batch.frames), torch.from_numpy(batch.inside))
        gradient, value = loss.gradient(logits, batch, model.prior)
        missed = (own_voice.detach().sigmoid() - torch.from_numpy(batch.own_voice).float()) * OWN_VOICE_WEIGHT
        missed *= torch.from_numpy(batch.voices > 0)[:, None]
        torch.autograd.backward([logits, own_voice], [gradient, missed.to(own_voice.dtype)])
        nn.utils.clip_grad_norm_(model.parameters(), 1.0, error_if_nonfinite=True)
        for optimiser in optimisers:
            schedule = min((update + 1) / 150, 1, (1 - update / updates) / 0.8 + 0.005)
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * schedule
            optimiser.step()
            optimiser.zero_grad()
        running = value if running is None else 0.98 * running + 0.02 * value
        progress.set_postfix(loss=f"{running:.3f}", refresh=False)
        if update % 10 == 9:
            for kept, new in zip(average.state_dict().values(), model.state_dict().values(), strict=True):
                if kept.is_floating_point():
                    kept.lerp_(new, max(0.03, 10 / (1 + update)))
        if update % 100 == 99 or update == updates - 1:
            torch.save([update + 1, *(part.state_dict() for part in saved)], checkpoint.with_suffix(".new"))
            checkpoint.with_suffix(".new").replace(checkpoint)
    return average.export()
