"""The list search: which sites to try next. It needs no answers to go on, so tries can run side by side."""

from collections import deque
from collections.abc import Hashable, Sequence
from typing import Generic, TypeVar

from strategies.base import Search

S = TypeVar("S", bound=Hashable)
FEW = 6  # up to here, halving costs more tries than it saves


class Plan(Generic[S]):
    """The chunks of sites that are left to try."""

    def __init__(self, search: Search, sites: Sequence[S]) -> None:
        self._search = search
        self._queue: deque[Sequence[S]] = deque()
        self._tried_alone: set[S] = set()
        self._size = 1 if search is Search.EACH else len(sites)
        self.update(sites)
        if search is not Search.EACH and sites:
            self._queue.append(sites)

    def update(self, sites: Sequence[S]) -> None:
        """The sites that are left after a gain."""
        self._sites, self._alive = sites, set(sites)

    def alive(self, chunk: Sequence[S]) -> list[S]:
        return [site for site in chunk if site in self._alive]

    def retry(self, chunk: Sequence[S]) -> None:
        """Put back a chunk whose try was overtaken by a gain."""
        self._queue.appendleft(chunk)

    def next(self) -> list[S] | None:
        """The next chunk to try. A later gain can bring more after a None."""
        while self._queue or self._refill():
            if chunk := self.alive(self._queue.popleft()):
                if len(chunk) == 1:
                    self._tried_alone.add(chunk[0])
                return chunk
        return None

    def _refill(self) -> bool:
        if self._search is Search.WHOLE:
            return False
        sites = self._sites
        self._size = 1 if len(sites) <= FEW else (min(self._size, len(sites)) + 1) // 2
        if self._size == 1:
            chunks: list[Sequence[S]] = [[site] for site in sites if site not in self._tried_alone]
        else:
            chunks = [sites[start : start + self._size] for start in range(0, len(sites), self._size)]
        # Users go before what they use, which leaves the values upstream as they were.
        self._queue.extend(chunks if self._search is Search.EACH else reversed(chunks))
        return bool(self._queue)
