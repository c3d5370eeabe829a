"""The benchmark's table, its summary and its chart."""

import math
import platform
import re
from dataclasses import dataclass
from html import escape
from pathlib import Path
from statistics import geometric_mean

PEERS = {"stock": "stock ExecuTorch", "xnnpack": "XNNPACK", "pytorch": "PyTorch"}
_COLUMNS = ("ours", *PEERS, "memcpy")
_RIVALS = (*PEERS, "best", "memcpy")
_COLORS = {"stock": "#d55e00", "xnnpack": "#009e73", "pytorch": "#0072b2", "memcpy": "#999999"}

_NAMES = "".join(f"{name:>11}" for name in _COLUMNS)
HEADER = f"{'':66}{_NAMES}{'GB/s':>7}{'vs best':>9}{'of peak':>9}"


@dataclass(frozen=True)
class Result:
    family: str
    label: str
    traffic: int
    seconds: dict[str, float]

    def speedup(self, rival: str) -> float | None:
        """How many times as fast we are as a contender, or as the "best" of the peers."""
        names = PEERS if rival == "best" else [rival]
        times = [self.seconds[name] for name in names if name in self.seconds]
        return min(times) / self.seconds["ours"] if times else None


def cpu_name() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return model[1] if model else platform.machine()


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    if seconds < 1e-6:
        return f"{seconds * 1e9:.0f} ns"
    return f"{seconds * 1e6:.1f} us" if seconds < 1e-2 else f"{seconds * 1e3:.1f} ms"


def _times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}x"


def _mean(results: list[Result], rival: str) -> float | None:
    ratios = [ratio for result in results if (ratio := result.speedup(rival))]
    return geometric_mean(ratios) if ratios else None


def _by_family(results: list[Result]) -> dict[str, list[Result]]:
    return {r.family: [other for other in results if other.family == r.family] for r in results}


def row(result: Result) -> str:
    times = "".join(f"{_duration(result.seconds.get(name)):>11}" for name in _COLUMNS)
    rate = result.traffic / result.seconds["ours"] / 1e9
    best = _times(result.speedup("best"))
    peak = f"{share:.2f}" if (share := result.speedup("peak")) else "-"
    return f"{result.family:10}{result.label:56}{times}{rate:7.1f}{best:>9}{peak:>9}"


def summary(results: list[Result]) -> str:
    lines = [
        "Our speed as a multiple of each one's: geometric means over the cases that it has",
        f"{'':10}{'cases':>6}{''.join(f'{name:>10}' for name in _RIVALS)}   worst against the best",
    ]
    for family, group in {**_by_family(results), "all": results}.items():
        means = "".join(f"{_times(_mean(group, rival)):>10}" for rival in _RIVALS)
        ranked = sorted((ratio, r.label) for r in group if (ratio := r.speedup("best")))
        worst = f"{_times(ranked[0][0])} {ranked[0][1]}" if ranked else "-"
        lines.append(f"{family:10}{len(group):6}{means}   {worst}")
    return "\n".join(lines)


def chart(results: list[Result], setting: str) -> str:
    """An SVG of each family's mean speedups, as bars that start from 1 on a log scale."""
    means = {
        family: {rival: mean for rival in _COLORS if (mean := _mean(group, rival))}
        for family, group in _by_family(results).items()
    }
    powers = [math.log2(mean) for bars in means.values() for mean in bars.values()]
    lowest, highest = math.floor(min([*powers, -1])), math.ceil(max([*powers, 1]))
    width, left, right, top, bar_height = 760, 100, 700, 84, 14

    def x(ratio: float) -> float:
        return round(left + (math.log2(ratio) - lowest) / (highest - lowest) * (right - left), 1)

    def text(at: float, y: float, words: str, attributes: str = "") -> str:
        return f'<text x="{at}" y="{y}" {attributes}>{escape(words)}</text>'

    def box(at: float, y: float, length: float, color: str) -> str:
        size = f'width="{length:.1f}" height="{bar_height - 2}"'
        return f'<rect x="{at}" y="{y}" {size} fill="{color}"/>'

    title = "etbridge's speed as a multiple of each one's (geometric means)"
    parts = [text(16, 24, title, 'font-size="15" font-weight="bold"'), text(16, 42, setting)]
    for n, (rival, color) in enumerate(_COLORS.items()):
        name = PEERS.get(rival, "memcpy, same traffic")
        parts += [box(left + 150 * n, 54, 12, color), text(left + 150 * n + 17, 64, name)]
    y = top
    for family, bars in means.items():
        parts.append(text(16, y + 10, family, 'font-weight="bold"'))
        for rival, mean in bars.items():
            start, end = sorted((x(1), x(mean)))
            parts += [
                box(start, y, end - start, _COLORS[rival]),
                text(end + 4, y + 10, _times(mean)),
            ]
            y += bar_height
        y += bar_height
    grid = []
    for tick in (2.0**power for power in range(lowest, highest + 1)):
        stroke = "#000" if tick == 1 else "#e4e4e4"
        grid.append(f'<path d="M{x(tick)} {top - 6}V{y - 6}" stroke="{stroke}"/>')
        label = f"{tick:.0f}x" if tick >= 1 else f"1/{1 / tick:.0f}"
        grid.append(text(x(tick), y + 8, label, 'text-anchor="middle"'))
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{y + 20}"'
        ' font-family="sans-serif" font-size="12">\n<rect width="100%" height="100%" fill="#fff"/>'
    )
    return "\n".join([head, *grid, *parts, "</svg>\n"])
