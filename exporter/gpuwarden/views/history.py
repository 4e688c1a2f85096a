"""The last minute or two of each GPU, as a row of bars."""

from collections import defaultdict, deque
from collections.abc import Iterator

from gpuwarden.views.host import HostView
from gpuwarden.views.screen import GREEN, YELLOW, Column, Screen, Styled

LENGTH = 60


class History:
    def __init__(self) -> None:
        self._gpus: dict[int, deque[tuple[float | None, float | None]]] = defaultdict(lambda: deque(maxlen=LENGTH))

    def add(self, host: HostView) -> None:
        for gpu in host.gpus:
            used, total = gpu.memory_used_bytes, gpu.memory_total_bytes
            memory = used / total if used is not None and total else None
            self._gpus[gpu.index].append((gpu.utilization_ratio, memory))

    def draw(self, screen: Screen) -> Iterator[str]:
        width = max(1, min(LENGTH, (screen.width - 9) // 2))
        rows: list[list[str | Styled]] = []
        for index, points in self._gpus.items():
            busy, full = (screen.bars(ratios[-width:]).rjust(width) for ratios in zip(*points, strict=True))
            rows.append([str(index), Styled(busy, GREEN), Styled(full, YELLOW), ""])
        yield from screen.table([Column("GPU"), Column("UTIL HISTORY"), Column("MEMORY HISTORY"), Column("")], rows)
