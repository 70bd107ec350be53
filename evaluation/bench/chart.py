"""The headline figures as one small SVG."""

from html import escape

from evaluation.bench.timing import Table

_WIDTH, _LABELS, _BARS, _ROW = 660, 215, 360, 22
_STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.title { font-weight: 600 }
.ours { fill: #0969da }
.other { fill: #afb8c1 }
"""


def draw(results: dict[str, Table]) -> str:
    """Draw quality on the first data set, and search time, as far as `results` has them."""
    panels = []
    if name := next((name for name in results if name.startswith("quality: ")), None):
        bars = {row: figures["top 10 %"] for row, figures in results[name].items()}
        title = f"Evidence in the top 10, {name.partition(': ')[2]}: more is better"
        panels.append((title, bars, 100, "{:.0f}%"))
    if "search" in results:
        bars = {row: figures["p95 ms"] for row, figures in results["search"].items()}
        title = "Search time at p95: less is better"
        panels.append((title, bars, max(bars.values()), "{:.1f} ms"))
    shapes, y = [], 4
    for title, bars, full, unit in panels:
        y += _ROW
        shapes.append(f'<text class="title" x="16" y="{y}">{escape(title)}</text>')
        for label, value in bars.items():
            y += _ROW
            length, kind = _BARS * value / full, "ours" if label.startswith("ours") else "other"
            label = escape(label.replace("ours", "dsh-honcho"))
            shapes += [
                f'<text x="{_LABELS - 8}" y="{y}" text-anchor="end">{label}</text>',
                f'<path class="{kind}" d="M{_LABELS} {y + 3}v-15h{length:.1f}v15z"/>',
                f'<text x="{_LABELS + length + 6:.1f}" y="{y}">{unit.format(value)}</text>',
            ]
        y += 16
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{y}" role="img">',
            "<title>The quality and time of search, beside mem0</title>",
            f"<style>{_STYLE}</style>",
            f'<rect width="{_WIDTH}" height="{y}" rx="6" fill="#fff"/>',
            *shapes,
            "</svg>\n",
        ]
    )
