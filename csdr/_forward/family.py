"""The law of one column of y given its links, and such a law with its links fitted."""

from typing import NamedTuple, Protocol

import numpy as np

from csdr._forward.links import Channel, Link
from csdr._forward.rows import Rows
from csdr._support.typing import Floats

# Minus the log prior odds of a side link. With 1 or 2 the error was 3% greater.
SIDE_EVIDENCE = 4


class Refit(NamedTuple):
    family: "Family"
    cost: float  # minus the log likelihood
    stretch: float = 1.0  # by which the first link is to be multiplied


class Family(Protocol):
    """`values` has a row for each link."""

    @property
    def n_main(self) -> int:
        """The links that are always fitted, with a full set of terms."""

    @property
    def n_side(self) -> int:
        """Those that follow, which have few terms and are 0 unless there is evidence for them."""

    @property
    def form(self) -> object:
        """What stays the same object when its parameters are fitted again."""

    def channels(self, rows: Rows, values: Floats) -> list[Channel]:
        """The least-squares problems of a step of Fisher's scoring."""

    def refit(self, rows: Rows, values: Floats, first: Link) -> Refit:
        """Its own parameters, given the links."""


class Part(NamedTuple):
    family: Family
    links: list[Link | None]
    values: Floats  # of the links, on the rows at hand
    cost: float = np.inf  # minus the log evidence, given the directions

    @classmethod
    def flat(cls, family: Family, rows: Rows) -> "Part":
        count = family.n_main + family.n_side
        return cls(family, [None] * count, np.zeros((count, len(rows.Z))))

    def channels(self, rows: Rows) -> list[Channel]:
        return self.family.channels(rows, self.values)

    def at(self, scores: Floats) -> "Part":
        values = np.zeros((len(self.links), len(scores)))
        for own, link in zip(values, self.links, strict=True):
            if link:
                own[:] = link(scores)
        return self._replace(values=values)

    def with_links(self, rows: Rows, scores: Floats, links: list[Link | None]) -> "Part":
        values, (first, *others) = self._replace(links=links).at(scores).values, links
        assert first is not None
        family, cost, stretch = self.family.refit(rows, values, first)
        if stretch != 1:
            links, values[0] = [first.stretched(stretch), *others], stretch * values[0]
        cost += sum(link.penalty + link.occam for link in links if link)
        cost += SIDE_EVIDENCE * sum(map(bool, links[family.n_main :]))
        return Part(family, links, values, cost)


def live_links(rows: Rows, parts: list[Part]) -> tuple[list[Link], list[Channel]]:
    """The links that are not 0, and their channels."""
    pairs = [pair for part in parts for pair in zip(part.links, part.channels(rows), strict=True)]
    return [link for link, _ in pairs if link], [channel for link, channel in pairs if link]


def in_place_of(parts: list[Part], live: list[Link]) -> list[list[Link | None]]:
    """Each part's links, with these for those that are not 0."""
    given = iter(live)
    return [[link and next(given) for link in part.links] for part in parts]


def with_live_links(rows: Rows, scores: Floats, parts: list[Part], live: list[Link]) -> list[Part]:
    links = in_place_of(parts, live)
    return [part.with_links(rows, scores, own) for part, own in zip(parts, links, strict=True)]
