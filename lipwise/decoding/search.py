"""Streaming Viterbi beam search over a grammar, keeping a few different word histories in each cell.

A pause may hold speech that the grammar does not explain, at a fixed cost per step, and the path that has
said nothing yet is never pruned. So a command is found wherever it starts.
"""

import heapq
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lipwise.decoding.endpoints import EXTENDABLE, FINISHED, IDLE, SPEAKING, UNFINISHED, is_due
from lipwise.decoding.graph import PAUSE, Graph
from lipwise.decoding.history import NATS_PER_UNIT, History, Shortfalls
from lipwise.models.model import Costs
from lipwise.models.units import SILENCE
from lipwise.numeric import Ints, compiled

HISTORIES = 4
MOST_ACTIVE = 3000
"""Past this many cells the beam narrows."""
_WELL_SAID = -0.3  # nats a step
_UNLIKE_SILENCE = 2.0
"""Nats by which silence falls short of the background in a step that counts as speech."""

Records = NDArray[Any]
_TOKEN = np.dtype([("score", "f8"), ("entered", "f8"), ("history", "i8"), ("link", "i8"), ("start", "i8")])
_LINK = np.dtype([("word", "i4"), ("start", "i8"), ("end", "i8"), ("fit", "f4"), ("previous", "i4")])
_PROGRESS = np.dtype([
    ("step", "i8"), ("active", "i8"), ("arrived", "i8"), ("links", "i8"), ("best", "f8"), ("beam", "f8"),
    ("cell", "i8"), ("history", "i8"), ("link", "i8"), ("stands", "i8"), ("since_word", "i8"),
    ("stray", "i8"), ("silence", "i8"), ("busy", "i8"), ("held_history", "i8"), ("changed", "?"),
    ("due", "?"), ("room", "i8"),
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

    @property
    def well_said(self) -> bool:
        """Most of its words fit nearly as well as the background, as those found in other talk do not."""
        return 2 * sum(word.fit > _WELL_SAID * (word.end - word.start) for word in self.words) >= len(
            self.words
        )


class Timing(NamedTuple):
    """In steps."""

    rules: Ints
    """From `endpoints.as_table`."""
    opening: int
    """This much speech opens an utterance."""
    patience: int
    """How long a word waits for the next. Silence costs all paths alike, so it would wait for ever."""
    longest: int
    """Once an utterance has been open this long, the search stops at every step."""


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
def _extend(
    row: Shortfalls, graph: Graph, costs: Costs, patience: int, now: Any,
    tokens: Records, places: Ints, slots: Ints, links: Records,
) -> None:  # fmt: skip
    """Move every token in the beam into the cells of the next step.

    Layers 0 and 1 of `tokens` and `places` hold the cells of even and odd steps; layer 2 holds the nodes.
    """
    states, reach, _, words, entry_bounds, entry_cell, entry_weight, final_weight = graph
    silence = costs.switch - NATS_PER_UNIT * row[SILENCE]
    new, new_cells = tokens[1 - now.step % 2], places[1 - now.step % 2]
    least, spread, count = now.best - now.beam, costs.beam / 4, 0
    for source in range(now.active + now.arrived):
        from_node = source >= now.active
        layer, slot = (2, source - now.active) if from_node else (now.step % 2, source)
        place = places[layer, slot]
        if from_node:
            first, last = entry_bounds[place] - 1, entry_bounds[place + 1]
        elif words[place] == PAUSE:
            continue
        else:
            first, last = place, place + 1 + reach[place]
        for move in range(first, last):
            entering = from_node and move > first
            cell = entry_cell[move] if entering else place if from_node else move
            if words[cell] != PAUSE:
                heard = costs.switch - NATS_PER_UNIT * row[states[cell]]
            else:
                heard = max(
                    silence, -costs.talk if cell == 0 or final_weight[cell] > -np.inf else -costs.stray
                )
            toll = entry_weight[move] - costs.word if entering else 0.0
            for k in range(HISTORIES):
                token = tokens[layer, slot, k]
                score = token.score + toll + heard
                if score < least and not (cell == 0 and k == 0):
                    break
                if from_node and token.link >= 0 and now.step - links[token.link].end > patience:
                    continue
                if slots[cell] < 0:
                    slots[cell], new_cells[count] = count, cell
                    for empty in range(HISTORIES):
                        new[count, empty].score, new[count, empty].history = -np.inf, -1
                    count += 1
                history = (token.history * 1_000_003 + words[cell] + 1) % 2**42 if entering else token.history
                rank = _offer(new, slots[cell], score, history, spread)
                if rank >= 0:
                    moved = new[slots[cell], rank]
                    moved.score, moved.history, moved.link = score, history, token.link
                    moved.entered = token.score + toll if entering else token.entered
                    moved.start = now.step if entering else token.start
    now.step, now.active = now.step + 1, count
    now.beam = now.beam * 0.8 if count > MOST_ACTIVE else min(costs.beam, now.beam * 1.1)


@compiled
def _arrive(graph: Graph, spread: float, now: Any, tokens: Records, places: Ints, slots: Ints) -> int:
    """Offer the tokens that can leave their cell to its node. Gives the slot of the best token."""
    new, new_cells, at_nodes = tokens[now.step % 2], places[now.step % 2], tokens[2]
    exits, words, cells, best, arrived = graph.exit, graph.word, len(graph.state), 0, 0
    for slot in range(now.active):
        cell = new_cells[slot]
        slots[cell] = -1
        if new[slot, 0].score > new[best, 0].score:
            best = slot
        if exits[cell] < 0:
            continue
        node = cells + exits[cell]
        if slots[node] < 0:
            slots[node], places[2, arrived] = arrived, exits[cell]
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
        slots[cells + places[2, slot]] = -1
    now.arrived, now.best = arrived, new[best, 0].score
    return best


@compiled
def _link_words(words: Ints, now: Any, tokens: Records, places: Ints, links: Records) -> None:
    """Note the word that each token at a node has just ended."""
    for slot in range(now.arrived):
        for k in range(HISTORIES):
            token = tokens[2, slot, k]
            if token.score > -np.inf and token.start >= 0:
                origin, link = token.start // HISTORIES, links[now.links]
                link.word = words[places[now.step % 2, origin]]
                link.start = tokens[now.step % 2, origin, token.start % HISTORIES].start
                link.end, link.fit, link.previous = now.step, token.score - token.entered, token.link
                token.link = now.links
                now.links += 1


@compiled
def _follow_leader(
    graph: Graph, timing: Timing, speech: bool, cell: int, leader: Any, now: Any, links: Records
) -> None:
    """Note where the best path stands, and whether an endpoint rule holds."""
    other_words, was_open = leader.history != now.history, now.busy >= timing.opening
    now.history, now.link, now.cell = leader.history, leader.link, cell
    if graph.word[cell] != PAUSE:
        now.stands, now.since_word = SPEAKING, 0
    elif leader.link < 0:
        now.stands, now.since_word = IDLE, 0
    else:
        more = graph.entry_bounds[cell + 1] > graph.entry_bounds[cell]
        now.stands = UNFINISHED if graph.final_weight[cell] == -np.inf else EXTENDABLE if more else FINISHED
        now.since_word = now.step - links[leader.link].end
    now.silence = 0 if speech or now.stands == SPEAKING else now.silence + 1
    now.stray = min(now.stray + speech, now.since_word)
    now.busy = now.busy + 1 if was_open or now.stands != IDLE or speech else 0
    is_open, held = now.busy >= timing.opening, now.history == now.held_history
    now.changed = is_open and (not was_open or other_words or now.since_word == 1)
    now.due = is_open and is_due(timing.rules, now.stands, held, now.since_word, now.silence, now.stray)


@compiled
def _cells_within_reach(graph: Graph, now: Any, places: Ints) -> int:
    """At most this many can hold a token after the next step."""
    count = 3 * now.active + now.arrived
    for node in places[2, : now.arrived]:
        count += graph.entry_bounds[node + 1] - graph.entry_bounds[node]
    return int(min(count, len(graph.state)))


@compiled
def _advance(
    ring: Shortfalls, until: int, report: bool, graph: Graph, costs: Costs, timing: Timing,
    progress: Records, tokens: Records, places: Ints, slots: Ints, links: Records,
) -> None:  # fmt: skip
    now = progress[0]
    now.changed = now.due = False
    while now.step < until:
        now.room = _cells_within_reach(graph, now, places)
        if now.room > places.shape[1] or now.links + HISTORIES * places.shape[1] > len(links):
            return
        row = ring[now.step % len(ring)]
        _extend(row, graph, costs, timing.patience, now, tokens, places, slots, links)
        best = _arrive(graph, costs.beam / 4, now, tokens, places, slots)
        _link_words(graph.word, now, tokens, places, links)
        speech = costs.switch - NATS_PER_UNIT * row[SILENCE] <= -_UNLIKE_SILENCE
        _follow_leader(
            graph, timing, speech, places[now.step % 2, best], tokens[now.step % 2, best, 0], now, links
        )
        if now.due or now.busy >= timing.longest or (report and now.changed):
            return


def _widened(layers: Records, width: int) -> Records:
    wider = np.empty((len(layers), width, *layers.shape[2:]), layers.dtype)
    wider[:, : layers.shape[1]] = layers
    return wider


class Search:
    def __init__(
        self, graph: Graph, words: list[str], costs: Costs, timing: Timing, history: History
    ) -> None:
        """It starts where `history` now ends."""
        self._graph, self._words, self._costs, self._timing = graph, words, costs, timing
        self._history = history
        cells, nodes = len(graph.state), len(graph.final_weight)
        self._progress = np.zeros(1, _PROGRESS)
        self._now = self._progress[0]
        self._tokens = np.empty((3, 1, HISTORIES), _TOKEN)  # These grow with the beam, not the grammar.
        self._places = np.empty((3, 1), np.int32)
        self._slots = np.full(cells + nodes, -1, np.int32)
        self._links = np.empty(8192, _LINK)
        self.restart(history.end)

    def restart(self, step: int, busy: int = 0) -> None:
        """Forget all words, and go on from `step`, which may be past. `busy` keeps the utterance open."""
        fresh = {
            "step": step,
            "busy": busy,
            "arrived": 1,
            "beam": self._costs.beam,
            "link": -1,
            "held_history": -1,
        }
        self._progress[0] = tuple(fresh.get(name, 0) for name in _PROGRESS.names or ())
        self._places[2, 0] = 0
        self._tokens[2, 0] = (-np.inf, 0.0, -1, -1, -1)
        self._tokens[2, 0, 0] = (0.0, 0.0, 0, -1, -1)

    def advance(self, until: int, report: bool = False) -> None:
        """Take steps toward `until`. Stops early when `due` or, with `report`, when `changed`."""
        if self._now["room"] > self._places.shape[1]:
            self._tokens, self._places = (
                _widened(part, 2 * self._now["room"]) for part in (self._tokens, self._places)
            )
        if self._now["links"] + HISTORIES * self._places.shape[1] > len(self._links):
            self._drop_dead_links()
        _advance(
            self._history.shortfalls, until, report, self._graph, self._costs, self._timing,
            self._progress, self._tokens, self._places, self._slots, self._links,
        )  # fmt: skip

    @property
    def step(self) -> int:
        return int(self._now["step"])

    @property
    def stands(self) -> int:
        return int(self._now["stands"])

    @property
    def best_score(self) -> float:
        return float(self._now["best"])

    @property
    def since_word(self) -> int:
        """Steps since the best path's last word, or 0 if it has none."""
        return int(self._now["since_word"])

    @property
    def silence(self) -> int:
        """Steps since anything was said."""
        return int(self._now["silence"])

    @property
    def busy(self) -> int:
        """Steps since the utterance began, or 0 if none is open."""
        return int(self._now["busy"]) if self._now["busy"] >= self._timing.opening else 0

    @property
    def changed(self) -> bool:
        """The last step may have changed the words so far."""
        return bool(self._now["changed"])

    @property
    def due(self) -> bool:
        """An endpoint rule holds."""
        return bool(self._now["due"])

    @property
    def may_end(self) -> bool:
        """The best path is in or past a word with which a sentence can end."""
        cell, graph = int(self._now["cell"]), self._graph
        while graph.exit[cell] < 0:
            cell += 1
        return self.stands != IDLE and bool(graph.final_weight[graph.exit[cell]] > -np.inf)

    @property
    def held(self) -> bool:
        return bool(self._now["history"] == self._now["held_history"])

    def hold(self) -> None:
        """The best path's words have been judged, and now fall under the rules for held ones."""
        self._now["held_history"] = self._now["history"]

    def close_utterance(self) -> None:
        """Without forgetting the words that may be starting."""
        self._now["busy"] = 0

    def words_so_far(self) -> tuple[Spoken, ...]:
        return self._trace(int(self._now["link"]))

    def sentences(self) -> list[Hypothesis]:
        """The best whole sentences, best first."""
        at_nodes = self._live()[1]
        totals = at_nodes["score"] + self._graph.final_weight[self._places[2, : len(at_nodes)], None]
        totals[at_nodes["link"] < 0] = -np.inf
        ranked = zip(totals.ravel().tolist(), at_nodes["link"].ravel().tolist(), strict=True)
        best = heapq.nlargest(2 * HISTORIES, ranked)
        return [Hypothesis(self._trace(link), total) for total, link in best if total > -np.inf]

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
        if (wanted := 4 * (len(kept) + HISTORIES * self._places.shape[1])) > 2 * len(self._links):
            self._links = np.empty(wanted, _LINK)
        self._links[: len(kept)] = kept
