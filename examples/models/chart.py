"""Draws bench.py's results."""

import math
from collections.abc import Mapping
from html import escape

# For each contender, its name in the legend and its colour.
_STYLES = {
    "stock": ("stock ExecuTorch", "#999999"),
    "drop-in": ("etbridge's kernels", "#56b4e9"),
    "delegated": ("lower, XNNPACK", "#cc79a7"),
    "alone": ("lower, alone", "#0072b2"),
    "ONNX Runtime": ("ONNX Runtime", "#009e73"),
    "OpenVINO": ("OpenVINO", "#e69f00"),
}
_WIDTH, _LEFT, _RIGHT, _TOP, _BAR = 760, 240, 710, 72, 11


def chart(speeds: Mapping[str, Mapping[str, float]]) -> str:
    """An SVG with a group of bars for each model, given each contender's speed over stock's."""
    most = math.ceil(max(speed for group in speeds.values() for speed in group.values()))
    unit = (_RIGHT - _LEFT) / most
    pitch = _BAR * (len(_STYLES) + 1)
    bottom = _TOP + pitch * len(speeds)

    title = "Speed as a multiple of stock ExecuTorch's, with XNNPACK, on one thread"
    parts = [_text(16, 24, title, 'font-size="15" font-weight="bold"')]
    for place, (name, color) in enumerate(_STYLES.values()):
        parts += [_bar(16 + 124 * place, 40, 10, color), _text(31 + 124 * place, 49, name)]
    for tick in range(0, most + 1, math.ceil(most / 10)):
        x = _LEFT + tick * unit
        parts.append(f'<path d="M{x:.1f} {_TOP - 6}V{bottom - 6}" stroke="#e4e4e4"/>')
        parts.append(_text(x, bottom + 8, f"{tick}x", 'text-anchor="middle"'))
    for place, (model, group) in enumerate(speeds.items()):
        top = _TOP + pitch * place
        parts.append(_text(16, top + pitch / 2, model))
        for row, (way, speed) in enumerate(group.items()):
            y, length = top + _BAR * row, speed * unit
            parts.append(_bar(_LEFT, y, length, _STYLES[way][1]))
            parts.append(_text(_LEFT + length + 4, y + 9, f"{speed:.2f}", 'font-size="10"'))
    size = f'width="{_WIDTH}" height="{bottom + 20}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([head, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])


def _text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escape(words)}</text>'


def _bar(x: float, y: float, length: float, color: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{length:.1f}" height="{_BAR - 1}" fill="{color}"/>'
