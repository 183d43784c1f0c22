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
from lipwise.decoding.graph import PAUSE
from lipwise.decoding.history import NATS_PER_UNIT, History, Shortfalls
from lipwise.decoding.search_graph import SearchGraph
from lipwise.models.model import Costs
from lipwise.models.units import SILENCE
from lipwise.numeric import Ints, compiled

HISTORIES = 4
MOST_ACTIVE = 600
"""Past this many cells the beam narrows."""
_BISECTIONS = 7
_WORD_STEPS = 12
"""A longer pause than a word could fill costs no more."""
_MOST_NODES = 2 * MOST_ACTIVE
_LINKS_A_STEP = HISTORIES * _MOST_NODES
_FIRST_WIDTH = 512
_SCATTER = 2_654_435_761
"""Knuth's multiplier for hashing."""
_FOR_RUNNERS_UP = 0.6
"""The share of the beam in which a cell keeps more than its best history."""
_WELL_SAID = -0.3  # nats a step
_UNLIKE_SILENCE = 2.0
"""Nats by which silence falls short of the background in a step that counts as speech."""

Records = NDArray[Any]
_TOKEN = np.dtype([
    ("score", "f8"), ("entered", "f8"), ("history", "i8"), ("start", "i8"), ("link", "i4"), ("word", "i4"),
])  # fmt: skip
_LINK = np.dtype([("word", "i4"), ("start", "i8"), ("end", "i8"), ("fit", "f4"), ("previous", "i4")])
_PROGRESS = np.dtype([
    ("step", "i8"), ("active", "i8"), ("arrived", "i8"), ("links", "i8"), ("best", "f8"), ("beam", "f8"),
    ("cell", "i8"), ("history", "i8"), ("link", "i8"), ("stands", "i8"), ("since_word", "i8"),
    ("stray", "i8"), ("silence", "i8"), ("busy", "i8"), ("held_history", "i8"), ("changed", "?"),
    ("due", "?"), ("full", "?"),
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
def _clear(slots: Ints) -> None:
    for entry in range(len(slots)):
        slots[entry] = -1


@compiled
def _entry(slots: Ints, places: Ints, place: int) -> int:
    """`slots` is a hash table of where each cell or node is in `places`. Gives its entry, or an empty one."""
    entry = (place * _SCATTER >> 16) & (len(slots) - 1)
    while slots[entry] >= 0 and places[slots[entry]] != place:
        entry = (entry + 1) & (len(slots) - 1)
    return entry


@compiled
def _claim(tokens: Records, places: Ints, slot: int, place: int) -> None:
    places[slot] = place
    for k in range(HISTORIES):
        tokens[slot, k].score, tokens[slot, k].history = -np.inf, -1


@compiled
def _rank(tokens: Records, slot: int, score: float, history: int) -> int:
    """Where a token that beats the slot's last belongs, or -1. The best is first, and histories differ."""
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
    row: Shortfalls, graph: SearchGraph, costs: Costs, patience: int, now: Any,
    tokens: Records, places: Ints, slots: Ints, links: Records,
) -> bool:  # fmt: skip
    """Move every token in the beam into the cells of the next step, unless there is no room for them.

    Layers 0 and 1 of `tokens` and `places` hold the cells of even and odd steps; layer 2 holds the nodes.
    """
    states, may_end, bounds, moves = graph.state, graph.may_end, graph.move_bounds, graph.moves
    step, active, nodes = now.step, now.active, len(graph.final_weight)
    silence = costs.switch - NATS_PER_UNIT * row[SILENCE]
    new, new_cells = tokens[1 - step % 2], places[1 - step % 2]
    least, least_runner_up = now.best - now.beam, now.best - now.beam * _FOR_RUNNERS_UP
    spread, count = costs.beam / 4, 0
    _clear(slots)
    for source in range(active + now.arrived):
        from_node = source >= active
        layer, slot = (2, source - active) if from_node else (step % 2, source)
        place = places[layer, slot]
        if (place < nodes and not from_node) or (place and tokens[layer, slot, 0].score < least):
            continue
        for move in range(bounds[place] - 1, bounds[place + 1]):
            cell = moves[move] if move >= bounds[place] else place
            entering, within = from_node and cell >= nodes, 0 < cell < nodes and not may_end[cell]
            if cell >= nodes:
                heard = costs.switch - NATS_PER_UNIT * row[states[cell]]
            else:
                heard = max(silence, -costs.stray if within else -costs.talk)
            toll = costs.word if entering else 0.0
            for k in range(HISTORIES):
                token = tokens[layer, slot, k]
                score = token.score - toll + heard
                if score < (least_runner_up if k else least) and (cell or k):
                    break
                if from_node and token.link >= 0:
                    paused = step - links[token.link].end
                    if paused > patience:
                        continue
                    if within and paused < _WORD_STEPS:
                        score += max(silence - costs.pause, -costs.stray) - heard
                entry = _entry(slots, new_cells, cell)
                target = slots[entry]
                if target < 0:
                    if count == len(new_cells):
                        return False
                    _claim(new, new_cells, count, cell)
                    slots[entry], target, count = count, count, count + 1
                elif score <= max(new[target, HISTORIES - 1].score, new[target, 0].score - spread):
                    break
                rank = _rank(new, target, score, token.history)
                if rank >= 0:
                    moved = new[target, rank]
                    moved.score, moved.history, moved.link = score, token.history, token.link
                    moved.entered = token.score - toll if entering else token.entered
                    moved.start = step if entering else token.start
    now.step, now.active = step + 1, count
    return True


@compiled
def _arrive(graph: SearchGraph, spread: float, now: Any, tokens: Records, places: Ints, slots: Ints) -> int:
    """Offer the tokens that can leave their cell to a node. Gives the slot of the best token."""
    new, new_cells, at_nodes, node_of = tokens[now.step % 2], places[now.step % 2], tokens[2], places[2]
    bounds, words, nodes, weights = graph.end_bounds, graph.end_word, graph.end_node, graph.end_weight
    best = arrived = 0
    _clear(slots)
    for slot in range(now.active):
        cell = new_cells[slot]
        paused = cell < len(graph.final_weight)
        if new[slot, 0].score > new[best, 0].score:
            best = slot
        for end in range(bounds[cell], bounds[cell + 1] + paused):
            node, word, weight = (cell, PAUSE, 0.0) if paused else (nodes[end], words[end], weights[end])
            entry = _entry(slots, node_of, node)
            target = slots[entry]
            if target < 0:
                if node and arrived + 1 >= min(len(node_of), _MOST_NODES):  # It takes a crowd of like words.
                    continue
                _claim(at_nodes, node_of, arrived, node)
                slots[entry], target, arrived = arrived, arrived, arrived + 1
            for k in range(HISTORIES):
                token = new[slot, k]
                score = token.score + weight
                if score <= max(at_nodes[target, HISTORIES - 1].score, at_nodes[target, 0].score - spread):
                    break
                history = token.history if paused else (token.history * 1_000_003 + word + 1) % 2**42
                rank = _rank(at_nodes, target, score, history)
                if rank >= 0:
                    at_nodes[target, rank] = token
                    ended = at_nodes[target, rank]
                    ended.score, ended.history, ended.word = score, history, word
                    ended.entered += weight
    now.arrived, now.best = arrived, new[best, 0].score
    return best


@compiled
def _fit_beam(widest: float, now: Any, tokens: Records) -> None:
    """The widest that holds at most `MOST_ACTIVE` cells, by bisection."""
    narrow, now.beam = 0.0, widest
    for _ in range(_BISECTIONS if now.active > MOST_ACTIVE else 0):
        count, beam = 0, (narrow + now.beam) / 2
        for slot in range(now.active):
            count += tokens[slot, 0].score >= now.best - beam
        narrow, now.beam = (narrow, beam) if count > MOST_ACTIVE else (beam, now.beam)


@compiled
def _link_words(now: Any, tokens: Records, links: Records) -> None:
    """Note the word that each token at a node has just ended."""
    for slot in range(now.arrived):
        for k in range(HISTORIES):
            token = tokens[2, slot, k]
            if token.score > -np.inf and token.word != PAUSE:
                link = links[now.links]
                link.word, link.start, link.end = token.word, token.start, now.step
                link.fit, link.previous = token.score - token.entered, token.link
                token.link = now.links
                now.links += 1


@compiled
def _follow_leader(
    graph: SearchGraph, timing: Timing, speech: bool, cell: int, leader: Any, now: Any, links: Records
) -> None:
    """Note where the best path stands, and whether an endpoint rule holds."""
    other_words, was_open = leader.history != now.history, now.busy >= timing.opening
    now.history, now.link, now.cell = leader.history, leader.link, cell
    if cell >= len(graph.final_weight):
        now.stands, now.since_word = SPEAKING, 0
    elif leader.link < 0:
        now.stands, now.since_word = IDLE, 0
    else:
        more = graph.move_bounds[cell + 1] > graph.move_bounds[cell]
        now.stands = UNFINISHED if not graph.may_end[cell] else EXTENDABLE if more else FINISHED
        now.since_word = now.step - links[leader.link].end
    now.silence = 0 if speech or now.stands == SPEAKING else now.silence + 1
    now.stray = min(now.stray + speech, now.since_word)
    now.busy = now.busy + 1 if was_open or now.stands != IDLE or speech else 0
    is_open, held = now.busy >= timing.opening, now.history == now.held_history
    now.changed = is_open and (not was_open or other_words)
    now.due = is_open and is_due(timing.rules, now.stands, held, now.since_word, now.silence, now.stray)


@compiled
def _advance(
    ring: Shortfalls, until: int, report: bool, graph: SearchGraph, costs: Costs, timing: Timing,
    progress: Records, tokens: Records, places: Ints, slots: Ints, links: Records,
) -> None:  # fmt: skip
    now = progress[0]
    now.changed = now.due = False
    while now.step < until and now.links + _LINKS_A_STEP <= len(links):
        row = ring[now.step % len(ring)]
        now.full = not _extend(row, graph, costs, timing.patience, now, tokens, places, slots, links)
        if now.full:
            return
        best = _arrive(graph, costs.beam / 4, now, tokens, places, slots)
        _fit_beam(costs.beam, now, tokens[now.step % 2])
        _link_words(now, tokens, links)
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
        self, graph: SearchGraph, words: list[str], costs: Costs, timing: Timing, history: History
    ) -> None:
        """It starts where `history` now ends."""
        self._graph, self._words, self._costs, self._timing = graph, words, costs, timing
        self._history = history
        self._progress = np.zeros(1, _PROGRESS)
        self._now = self._progress[0]
        self._tokens = np.empty((3, _FIRST_WIDTH, HISTORIES), _TOKEN)  # All grow with the beam alone.
        self._places = np.empty((3, _FIRST_WIDTH), np.int32)
        self._slots = np.empty(2 * _FIRST_WIDTH, np.int32)
        self._links = np.empty(2 * _LINKS_A_STEP, _LINK)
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
        self._tokens[2, 0] = (-np.inf, 0.0, -1, -1, -1, PAUSE)
        self._tokens[2, 0, 0] = (0.0, 0.0, 0, -1, -1, PAUSE)

    def advance(self, until: int, report: bool = False) -> None:
        """Take steps toward `until`. Stops early when `due` or, with `report`, when `changed`."""
        if self._now["full"]:
            width, self._now["full"] = self._places.shape[1] * 3 // 2, False
            self._tokens, self._places = _widened(self._tokens, width), _widened(self._places, width)
            self._slots = np.empty(2 << (width - 1).bit_length(), np.int32)
        if self._now["links"] + _LINKS_A_STEP > len(self._links):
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
        return self.stands != IDLE and bool(self._graph.may_end[self._now["cell"]])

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
        if (wanted := 2 * (len(kept) + _LINKS_A_STEP)) > len(self._links):
            self._links = np.empty(wanted, _LINK)
        self._links[: len(kept)] = kept
