"""A report as an SVG picture: a panel for each measure, and a dot and a bar for each contestant."""

from html import escape

from dexter.evals.report import MEASURES, Measure, Report
from dexter.evals.text import span
from dexter.system.text import one_line
from dexter.system.units import plural

_WIDTH, _MARGIN, _ROW = 980, 20, 24
_AXIS_LEFT, _AXIS_RIGHT = 360, 740
_FONT = 'font-family="sans-serif" font-size="13"'
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")


def as_svg(report: Report) -> str:
    counts = f"{plural(len(report.tasks), 'task')}, {plural(len(report.trials), 'trial')}"
    title = f"Run {report.run}: {counts}. Means for one trial, with 95% intervals."
    parts, top = [_text(_MARGIN, _MARGIN + 10, title)], 2 * _MARGIN + _ROW
    for name, measure in MEASURES.items():
        parts += _panel(report, name, measure, top)
        top += _ROW * (len(report.contestants) + 2)
    size = f'width="{_WIDTH}" height="{top}" viewBox="0 0 {_WIDTH} {top}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} {_FONT}>',
            '<rect width="100%" height="100%" fill="white"/>',
            *parts,
            "</svg>\n",
        ]
    )


def _panel(report: Report, name: str, measure: Measure, top: int) -> list[str]:
    estimates = [standing.figures[name] for standing in report.contestants]
    ends = (estimate.high or estimate.mean for estimate in estimates if estimate)
    most = 1 if measure.is_rate else max(ends, default=0) or 1
    bottom = top + _ROW * len(estimates) + _ROW // 2

    def x(value: float) -> float:
        return round(_AXIS_LEFT + (_AXIS_RIGHT - _AXIS_LEFT) * value / most, 1)

    parts = [_text(_MARGIN, top, measure.title, 'font-weight="bold"')]
    for tick in (0, most / 2, most):
        parts.append(_line(x(tick), top + 6, x(tick), bottom, 'stroke="#ddd"'))
        parts.append(_text(x(tick), top, measure.words(tick), 'fill="#666" text-anchor="middle"'))
    for at, (standing, estimate) in enumerate(zip(report.contestants, estimates, strict=True)):
        y, colour = top + _ROW * (at + 1), _COLOURS[at % len(_COLOURS)]
        parts.append(_text(_MARGIN, y, standing.name))
        parts.append(_text(_AXIS_RIGHT + _MARGIN, y, " ".join(span(measure, estimate))))
        if estimate and estimate.low is not None and estimate.high is not None:
            style = f'stroke="{colour}" stroke-width="3"'
            parts.append(_line(x(estimate.low), y - 4, x(estimate.high), y - 4, style))
        if estimate:
            parts.append(f'<circle cx="{x(estimate.mean)}" cy="{y - 4}" r="5" fill="{colour}"/>')
    return parts


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" {style}>{escape(one_line(words))}</text>'


def _line(x1: float, y1: float, x2: float, y2: float, style: str) -> str:
    return f'<line x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}" {style}/>'
