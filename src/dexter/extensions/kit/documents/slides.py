"""PPTX: each slide's text, tables, charts and speaker notes."""

from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import zip_longest
from typing import Any

from pptx import Presentation
from pptx.oxml.xmlchemy import OxmlElement
from pptx.shapes.group import GroupShape
from pptx.shapes.picture import Picture

from dexter.extensions.kit.documents import tables
from dexter.extensions.kit.documents.document import EQUATION, Document


def document(data: bytes) -> Document:
    slides = Presentation(BytesIO(data)).slides

    def part(number: int) -> list[str]:
        return ["\n\n".join(filter(None, _slide(slides[number - 1])))]

    return Document("a PowerPoint presentation", part, "slide", len(slides))


def _slide(slide: Any) -> Iterator[str]:
    if slide.element.get("show") in ("0", "false"):
        yield "(This slide is hidden in the show.)"
    # PowerPoint wraps a shape that has an equation or another newer part, and the library skips it.
    for choice in slide.element.findall(".//{*}AlternateContent/{*}Choice"):
        for shape in choice.findall("{*}sp") + choice.findall("{*}graphicFrame"):
            choice.getparent().addprevious(shape)
    for equation in slide.element.findall(".//{*}p/{*}m"):
        equation.addprevious(run := OxmlElement("a:r"))
        run.append(OxmlElement("a:t"))
        run.text = EQUATION
    if (title := slide.shapes.title) is not None and title.text.strip():
        yield f"### {' '.join(title.text.split())}"
    yield from _shapes(shape for shape in slide.shapes if shape != title)
    notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
    if notes is not None and notes.text.strip():
        yield f"Speaker notes: {_frame(notes)}"


def _shapes(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0)):
        if isinstance(shape, GroupShape):
            yield from _shapes(shape.shapes)
        elif shape.has_text_frame:
            yield _frame(shape.text_frame)
        elif getattr(shape, "has_table", False):
            yield tables.table([list(map(_cell, row.cells)) for row in shape.table.rows])
        elif getattr(shape, "has_chart", False):
            yield from _chart(shape.chart)
        elif isinstance(shape, Picture):
            yield f"![{''.join(shape.element.xpath('.//p:cNvPr/@descr'))}]()"
        elif hasattr(shape, "has_table"):
            yield "(A diagram or an embedded object, which is not read.)"


def _frame(frame: Any) -> str:
    lines = []
    for paragraph in frame.paragraphs:
        links = dict.fromkeys(filter(None, (run.hyperlink.address for run in paragraph.runs)))
        if text := paragraph.text.replace("\v", "\n").strip():
            lines.append(("  " * paragraph.level, text + "".join(f" <{to}>" for to in links)))
    return "\n".join(f"{indent}- {text}" if len(lines) > 1 else text for indent, text in lines)


def _cell(cell: Any) -> str:
    if not cell.is_spanned:
        return str(cell.text)
    return tables.FROM_ABOVE if cell._tc.vMerge else tables.FROM_LEFT


def _chart(chart: Any) -> Iterator[str]:
    title = chart.chart_title.text_frame.text if chart.has_title else ""
    yield f"Chart: {title}".strip()
    try:
        for plot in chart.plots:
            columns = [["", *(" / ".join(labels) for labels in plot.categories.flattened_labels)]]
            for series in plot.series:
                values = ("" if value is None else f"{value:.15g}" for value in series.values)
                columns.append([series.name, *values])
            yield tables.table(list(zip_longest(*columns, fillvalue="")))
    except (ValueError, NotImplementedError):  # the library lacks some kinds, as those in 3D
        yield "(Its data is not read.)"
