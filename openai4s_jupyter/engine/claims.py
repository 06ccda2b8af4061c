"""Holds what an answer says against what was done."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from .completion import Completion, Figure
from .literals import LiteralFlow
from .numbers import Number, find_numbers, values_in, without

# Only verbs that cannot be true without running something, and only where they open the bullet.
_EXECUTED = re.compile(
    r"\W*(?:(?:I|we)(?:'ve| have)? )?(?:successfully )?(?:ran|re-?ran|executed|computed|calculated|trained|fitted"
    r"|plotted|measured|tested|benchmarked|simulated|downloaded|installed|saved|exported|loaded)\b",
    re.IGNORECASE,
)
_NOT_FIGURES = re.compile(r"(```|~~~).*?\1|\]\([^)\]\s]*\)|https?://\S+|^[ \t]*\d+[.)]\s", re.DOTALL | re.MULTILINE)
_MOST_FIGURES = 200


@dataclass(frozen=True)
class Shown:
    """What a cell showed."""

    cell_id: str
    agent_source: str
    """Empty where the user wrote the cell."""
    text: str


@dataclass(frozen=True)
class _Backing:
    shown: Shown
    literals: Counter[float]

    @cached_property
    def values(self) -> list[float]:
        return without(values_in(self.shown.text), self.literals)


class Outputs:
    """The numbers in a chat's and a notebook's outputs, given oldest first."""

    def __init__(self, cells: Iterable[Shown] = ()) -> None:
        self.flow = LiteralFlow()
        self._cells: list[_Backing] = []
        self.extend(cells)

    def extend(self, cells: Iterable[Shown]) -> None:
        self._cells += [_Backing(cell, self.flow.read(cell.agent_source)) for cell in cells]

    def after(self, logs: Iterable[Shown]) -> "Outputs":
        """With jobs' logs, which change, and so join only a copy. A number in a job's command is not its result."""
        both = Outputs()
        both.flow = self.flow
        both._cells = [*(_Backing(log, Counter(values_in(log.agent_source))) for log in logs), *self._cells]
        return both

    def find(self, number: Number) -> str | None:
        return next((cell.shown.cell_id for cell in reversed(self._cells) if number.is_among(cell.values)), None)

    def computed(self, source: str, metric: str, value: float) -> bool:
        """Whether the submitting cell worked the value out. One that is never shown may still be rounded."""
        literals = self.flow.submitted(source, metric)
        return not Number(repr(abs(value))).is_among(sorted(map(abs, literals)))


@dataclass
class Trail:
    """The outputs of a frame that only its agent writes in, as far as the ledger has been read."""

    seq: int
    outputs: Outputs = field(default_factory=Outputs)
    sources: dict[str, str] = field(default_factory=dict)


def idle_refusals(completion: Completion) -> Iterator[str]:
    """For a turn in which nothing was done."""
    claims = [f"metric {name!r}" for name in completion.metrics]
    claims += [f"artifact {path!r}" for path in completion.artifacts]
    claims += [f"bullet {bullet!r}" for bullet in completion.completion_bullets if _EXECUTED.match(bullet)]
    return (f"The {claim} needs evidence, and no cell or tool has run in this turn." for claim in claims)


def metric_refusals(completion: Completion, source: str | None, outputs: Outputs) -> Iterator[str]:
    for name, value in completion.metrics.items():
        computed = source is not None and outputs.computed(source, name, value)
        if not computed and outputs.find(Number(repr(value))) is None:
            yield (
                f"The metric {name!r} = {value} is in no output. A number typed into code does not count: "
                "compute it and print it."
            )


def statements(completion: Completion) -> list[str]:
    texts = [completion.summary, *completion.findings, *completion.completion_bullets, *completion.limitations]
    return [*texts, *map(repr, completion.metrics.values())]


def figures_in(texts: Sequence[str]) -> list[Number]:
    numbers = (number for text in texts for number in find_numbers(_NOT_FIGURES.sub(" ", text)))
    return list(dict.fromkeys(numbers))[:_MOST_FIGURES]


def link_submitted(figures: Sequence[Figure], submitted: Shown, outputs: Outputs) -> tuple[Figure, ...]:
    """A value that a cell worked out and submitted is that cell's output too, although it was never printed."""
    values = _Backing(submitted, outputs.flow.output(submitted.agent_source)).values
    return tuple(
        Figure(text=figure.text, cell_id=submitted.cell_id)
        if figure.cell_id is None and Number(figure.text).is_among(values)
        else figure
        for figure in figures
    )


def link(numbers: Iterable[Number], outputs: Outputs, prompt: str) -> tuple[Figure, ...]:
    """A whole number that the user gave, as in "the top 10", is no result and gets no mark."""
    given = {number.text for number in find_numbers(prompt) if number.text.isdigit()}
    figures = (Figure(text=number.text, cell_id=outputs.find(number)) for number in numbers)
    return tuple(figure for figure in figures if figure.cell_id or figure.text not in given)
