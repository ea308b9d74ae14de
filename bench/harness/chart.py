"""A dot chart of ratios on a logarithmic axis, as SVG."""

import math
from collections.abc import Iterator, Mapping, Sequence
from html import escape

LEFT, TOP, WIDTH, ROW = 190, 60, 520, 22
TICKS = (0.5, 1, 2, 4, 8, 16, 32)
# Told apart by shape as well as by colour.
MARKS = (
    '<circle cx="{x}" cy="{y}" r="5" fill="#0072b2"/>',
    '<path d="M{x} {y}m-5-5h10v10h-10z" fill="#e69f00" fill-opacity=".85"/>',
    '<path d="M{x} {y}m0-6l6 11h-12z" fill="#009e73" fill-opacity=".85"/>',
)


def place(ratio: float) -> int:
    share = math.log(ratio / TICKS[0]) / math.log(TICKS[-1] / TICKS[0])
    return round(LEFT + WIDTH * min(max(share, -0.02), 1.02))


def text(x: int, y: int, words: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y + 4}" text-anchor="{anchor}">{escape(words)}</text>'


def elements(series: Sequence[str], rows: Mapping[str, Sequence[float]]) -> Iterator[str]:
    bottom = TOP + ROW * len(rows)
    for k, name in enumerate(series):
        yield MARKS[k].format(x=LEFT + 130 * k, y=TOP - 22)
        yield text(LEFT + 130 * k + 12, TOP - 22, name, "start")
    for tick in TICKS:
        colour = "#333" if tick == 1 else "#ddd"
        yield f'<path d="M{place(tick)} {TOP}V{bottom}" stroke="{colour}"/>'
        yield text(place(tick), bottom + 14, f"{tick}x", "middle")
    for line, (name, ratios) in enumerate(rows.items()):
        y = TOP + ROW * line + ROW // 2
        yield f'<path d="M{LEFT} {y}h{WIDTH}" stroke="#eee"/>'
        yield text(LEFT - 20, y, name, "end")
        yield from (MARKS[k].format(x=place(ratio), y=y) for k, ratio in enumerate(ratios))


def dot_chart(title: str, series: Sequence[str], rows: Mapping[str, Sequence[float]]) -> str:
    width, height = LEFT + WIDTH + 30, TOP + ROW * len(rows) + 36
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="13" fill="#222">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<g font-weight="bold">{text(width // 2, 14, title, "middle")}</g>',
        *elements(series, rows),
        "</svg>\n",
    ]
    return "\n".join(lines)
