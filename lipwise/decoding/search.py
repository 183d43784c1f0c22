"""Streaming Viterbi beam search over a grammar, keeping a few different word histories in each cell.

Scores are taken relative to a background model, a loop in which any state may follow any other. A pause
may also hold speech that the grammar does not explain, at a fixed cost per step, and the path that has
said nothing yet is never pruned. So a command is found wherever it starts.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lipwise.decoding.graph import PAUSE, Graph
from lipwise.models.model import Costs
from lipwise.models.units import SILENCE
from lipwise.numeric import Floats, Ints, compiled

HISTORIES = 4
MOST_ACTIVE = 3000
"""Past this many cells the beam narrows."""
IDLE, UNFINISHED, EXTENDABLE, FINISHED, SPEAKING = range(5)
"""Where the best path stands."""

Records = NDArray[Any]
_TOKEN = np.dtype([("score", "f8"), ("entered", "f8"), ("history", "i8"), ("link", "i8"), ("start", "i8")])
_LINK = np.dtype([("word", "i4"), ("start", "i8"), ("end", "i8"), ("fit", "f4"), ("previous", "i4")])
_PROGRESS = np.dtype([
    ("step", "i8"), ("active", "i8"), ("arrived", "i8"), ("links", "i8"), ("best", "f8"), ("beam", "f8"),
    ("cell", "i8"), ("history", "i8"), ("link", "i8"), ("stands", "i8"), ("quiet", "i8"), ("changed", "i8"),
    ("busy", "i8"), ("held_history", "i8"), ("held_wait", "i8"),
])  # fmt: skip
"""How many cells, nodes and links are in use; the best path; and the utterance."""


@dataclass(frozen=True, slots=True)
class Spoken:
    """A word from step `start` up to `end`. `fit` is its log likelihood over the background's."""

    word: str
    start: int
    end: int
    fit: float


@dataclass(frozen=True, slots=True)
class Hypothesis:
    words: tuple[Spoken, ...]
    score: float

    @property
    def text(self) -> tuple[str, ...]:
        return tuple(spoken.word for spoken in self.words)


@compiled
def _offer(tokens: Records, slot: int, score: float, history: int, spread: float) -> int:
    """Where in the slot a token belongs, or -1. The best comes first, and histories differ."""
    if score <= max(tokens[slot, HISTORIES - 1].score, tokens[slot, 0].score - spread):
        return -1
    place = HISTORIES - 1
    for k in range(HISTORIES - 1):
        if tokens[slot, k].history == history:
            if tokens[slot, k].score >= score:
                return -1
            place = k
    while place and tokens[slot, place - 1].score < score:
        tokens[slot, place] = tokens[slot, place - 1]
        place -= 1
    return place


@compiled
def _relative_to_background(scores: Floats, loop: Floats, switch: float) -> float:
    """Advance the loop, whose best score is kept at zero, and give what its best path gained."""
    gain = np.float32(-np.inf)
    for state in range(len(loop)):
        loop[state] = max(loop[state], np.float32(-switch)) + scores[state]
        gain = max(gain, loop[state])
    for state in range(len(loop)):
        loop[state] -= gain
    return float(gain)


@compiled
def _advance(
    scores: Floats, graph: Graph, costs: Costs, waits: Ints, report: bool, progress: Records, loop: Floats,
    tokens: Records, places: Ints, slots: Ints, links: Records, silences: Floats,
) -> int:  # fmt: skip
    """Take steps until one needs the caller, and say how many.

    Layers 0 and 1 of `tokens` and `places` hold the cells of even and odd steps; layer 2 holds the nodes.
    """
    now, cells, spread = progress[0], len(graph.state), costs.beam / 4
    states, reach, exits, words, entry_bounds, entry_cell, entry_weight, final_weight = graph
    at_nodes, nodes = tokens[2], places[2]
    # Silence costs all paths alike, so a stray word would otherwise wait in it for ever to be continued.
    patience = 2 * max(waits[UNFINISHED], waits[EXTENDABLE], waits[FINISHED]) + 20 * waits[SPEAKING]
    for t in range(len(scores)):
        if now.links + HISTORIES * len(final_weight) > len(links):
            return t
        row = scores[t]
        gain = _relative_to_background(row, loop, costs.switch)
        silences[t] = row[SILENCE] - gain
        pause = max(row[SILENCE] - gain, -costs.stray)
        old, new = tokens[now.step % 2], tokens[1 - now.step % 2]
        old_cells, new_cells = places[now.step % 2], places[1 - now.step % 2]
        least, count = now.best - now.beam, 0
        for source in range(now.active + now.arrived):
            from_node = source >= now.active
            if from_node:
                held, slot, place = at_nodes, source - now.active, nodes[source - now.active]
                first, last = entry_bounds[place] - 1, entry_bounds[place + 1]
            else:
                held, slot, place = old, source, old_cells[source]
                first, last = place, place + 1 + reach[place]
                if words[place] == PAUSE:
                    continue
            for move in range(first, last):
                entering = from_node and move > first
                cell = entry_cell[move] if entering else place if from_node else move
                heard = pause if words[cell] == PAUSE else row[states[cell]] - gain
                toll = entry_weight[move] - costs.word if entering else 0.0
                for k in range(HISTORIES):
                    token = held[slot, k]
                    score = token.score + toll + heard
                    if score < least and not (cell == 0 and k == 0):
                        break
                    if token.link >= 0 and now.step - links[token.link].end > patience:
                        continue
                    if slots[cell] < 0:
                        slots[cell], new_cells[count] = count, cell
                        for empty in range(HISTORIES):
                            new[count, empty].score, new[count, empty].history = -np.inf, -1
                        count += 1
                    history = (
                        (token.history * 1_000_003 + words[cell] + 1) % 2**42 if entering else token.history
                    )
                    rank = _offer(new, slots[cell], score, history, spread)
                    if rank >= 0:
                        moved = new[slots[cell], rank]
                        moved.score, moved.history, moved.link = score, history, token.link
                        moved.entered = token.score + toll if entering else token.entered
                        moved.start = now.step if entering else token.start
        now.step += 1
        best, arrived = 0, 0
        for slot in range(count):
            cell = new_cells[slot]
            slots[cell] = -1
            if new[slot, 0].score > new[best, 0].score:
                best = slot
            if exits[cell] < 0:
                continue
            node = cells + exits[cell]
            if slots[node] < 0:
                slots[node], nodes[arrived] = arrived, exits[cell]
                for empty in range(HISTORIES):
                    at_nodes[arrived, empty].score, at_nodes[arrived, empty].history = -np.inf, -1
                arrived += 1
            for k in range(HISTORIES):
                rank = _offer(at_nodes, slots[node], new[slot, k].score, new[slot, k].history, spread)
                if rank >= 0:
                    at_nodes[slots[node], rank] = new[slot, k]
                    # Only the tokens that stay get a link. Until then `start` says where each came from.
                    at_nodes[slots[node], rank].start = -1 if words[cell] == PAUSE else slot * HISTORIES + k
        for slot in range(arrived):
            slots[cells + nodes[slot]] = -1
            for k in range(HISTORIES):
                token = at_nodes[slot, k]
                if token.score > -np.inf and token.start >= 0:
                    origin, link = token.start // HISTORIES, links[now.links]
                    link.word, link.start = (
                        words[new_cells[origin]],
                        new[origin, token.start % HISTORIES].start,
                    )
                    link.end, link.fit, link.previous = now.step, token.score - token.entered, token.link
                    token.link = now.links
                    now.links += 1
        now.active, now.arrived, now.best = count, arrived, new[best, 0].score
        now.beam = now.beam * 0.8 if count > MOST_ACTIVE else min(costs.beam, now.beam * 1.1)

        cell, leader, earlier = new_cells[best], new[best, 0], now.history
        now.history, now.link, now.cell = leader.history, leader.link, cell
        if words[cell] != PAUSE:
            now.stands, now.quiet = SPEAKING, 0
        elif leader.link < 0:
            now.stands, now.quiet = IDLE, 0 if pause == -costs.stray else now.quiet + 1
        else:
            more = entry_bounds[cell + 1] > entry_bounds[cell]
            now.stands = UNFINISHED if final_weight[cell] == -np.inf else EXTENDABLE if more else FINISHED
            now.quiet = now.step - links[leader.link].end
        opening = now.busy < waits[SPEAKING]
        now.busy = now.busy + 1 if now.stands != IDLE or not now.quiet or not opening else 0
        if now.busy >= waits[SPEAKING]:
            wait = now.held_wait if now.history == now.held_history else waits[now.stands]
            ended = now.stands != SPEAKING and now.quiet >= wait
            now.changed = opening or now.history != earlier or (now.quiet == 1)
            if ended or now.busy >= waits[SPEAKING + 1] or (report and now.changed):
                return t + 1
    return len(scores)


class Search:
    """`waits` gives the steps of pause that end an utterance, by where the best path stands; then the
    steps of speech that open one, and the most steps that one may last."""

    def __init__(
        self, graph: Graph, words: list[str], states: int, costs: Costs, waits: Ints, start: int = 0
    ) -> None:
        self._graph, self._words, self._costs, self._waits = graph, words, costs, waits
        cells, nodes = len(graph.state), len(graph.final_weight)
        self._progress = np.zeros(1, _PROGRESS)
        self._now = self._progress[0]
        self._now["step"] = start
        self._loop = np.zeros(states, np.float32)
        self._tokens = np.empty((3, cells, HISTORIES), _TOKEN)
        self._places = np.empty((3, cells), np.int32)
        self._slots = np.full(cells + nodes, -1, np.int32)
        self._links = np.empty(2 * HISTORIES * nodes + 8192, _LINK)
        self.restart()

    def restart(self) -> None:
        """Forget the utterance."""
        fresh = {
            "step": self.step,
            "arrived": 1,
            "beam": self._costs.beam,
            "link": -1,
            "quiet": 1,
            "held_history": -1,
        }
        self._progress[0] = tuple(fresh.get(name, 0) for name in _PROGRESS.names or ())
        self._places[2, 0] = 0
        self._tokens[2, 0] = (-np.inf, 0.0, -1, -1, -1)
        self._tokens[2, 0, 0] = (0.0, 0.0, 0, -1, -1)

    def advance(self, scores: Floats, silences: Floats, report: bool) -> int:
        """Take steps until the utterance may have ended or, with `report`, its words change.

        Gives the number taken, and fills `silences` with each one's score for silence over the background.
        """
        if self._now["links"] + HISTORIES * len(self._graph.final_weight) > len(self._links):
            self._drop_dead_links()
        return _advance(
            scores, self._graph, self._costs, self._waits, report, self._progress, self._loop,
            self._tokens, self._places, self._slots, self._links, silences,
        )  # fmt: skip

    @property
    def step(self) -> int:
        return int(self._now["step"])

    @property
    def stands(self) -> int:
        return int(self._now["stands"])

    @property
    def quiet(self) -> int:
        """Steps since the best path's last word."""
        return int(self._now["quiet"])

    @property
    def busy(self) -> int:
        """Steps since the utterance began, or 0 if none is open."""
        return int(self._now["busy"]) if self._now["busy"] >= self._waits[SPEAKING] else 0

    @property
    def changed(self) -> bool:
        """The last step may have changed the words so far."""
        return bool(self._now["changed"])

    @property
    def may_end(self) -> bool:
        """The best path is in or past a word with which a sentence can end."""
        cell, graph = int(self._now["cell"]), self._graph
        while graph.exit[cell] < 0:
            cell += 1
        return self.stands != IDLE and bool(graph.final_weight[graph.exit[cell]] > -np.inf)

    @property
    def paused(self) -> bool:
        """The pause is long enough to end the utterance."""
        held = self._now["history"] == self._now["held_history"]
        return self.stands != SPEAKING and self.quiet >= (
            self._now["held_wait"] if held else self._waits[self.stands]
        )

    def hold(self, wait: int) -> None:
        """The best path's words are to end the utterance only after `wait` steps of pause."""
        self._now["held_history"], self._now["held_wait"] = self._now["history"], wait

    def words_so_far(self) -> tuple[Spoken, ...]:
        return self._trace(int(self._now["link"]))

    def sentences(self) -> tuple[list[Hypothesis], float]:
        """The best whole sentences, best first, and the best score of a path that is none of them."""
        cells, at_nodes = self._live()
        totals = (
            at_nodes["score"] + self._graph.final_weight[self._places[2, : len(at_nodes)], None]
        ).ravel()
        at_nodes = at_nodes.ravel()
        totals[at_nodes["link"] < 0] = -np.inf
        others = cells["score"].copy()
        found = []
        for place in np.argsort(-totals)[: 2 * HISTORIES].tolist():
            if totals[place] > -np.inf:
                found.append(Hypothesis(self._trace(at_nodes[place]["link"]), float(totals[place])))
                others[cells["history"] == at_nodes[place]["history"]] = -np.inf
        return found, float(others.max(initial=-np.inf))

    def _live(self) -> tuple[Records, Records]:
        return self._tokens[self.step % 2, : self._now["active"]], self._tokens[2, : self._now["arrived"]]

    def _trace(self, link: int) -> tuple[Spoken, ...]:
        words = []
        while link >= 0:
            word, start, end, fit, link = self._links[link].item()
            words.append(Spoken(self._words[word], start, end, fit))
        return tuple(reversed(words))

    def _drop_dead_links(self) -> None:
        """Keep the words that a live token leads back to, so that memory stays bounded."""
        alive = np.zeros(len(self._links) + 1, bool)  # The last place takes the index -1, for no link.
        for tokens in self._live():
            tokens["link"][tokens["score"] == -np.inf] = -1
        reached = np.concatenate([tokens["link"].ravel() for tokens in self._live()])
        while len(reached := np.unique(reached[(reached >= 0) & ~alive[reached]])):
            alive[reached] = True
            reached = self._links["previous"][reached]
        renumbered = np.where(alive, np.cumsum(alive) - 1, -1)
        kept = self._links[alive[:-1]]
        kept["previous"] = renumbered[kept["previous"]]
        for tokens in self._live():
            tokens["link"] = renumbered[tokens["link"]]
        self._now["links"], self._now["link"] = len(kept), renumbered[self._now["link"]]
        if 4 * len(kept) > len(self._links):
            self._links = np.empty(2 * len(self._links), _LINK)
        self._links[: len(kept)] = kept
