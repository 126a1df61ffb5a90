"""HTML for notebooks, in which users' text stays text."""

from collections.abc import Mapping, Sequence
from html import escape

_MOST_ROWS = 30


def html_text(text: str) -> str:
    return f"<pre>{escape(text)}</pre>"


def html_page(page: str) -> str:
    """A whole page, kept apart from the notebook's own styles and scripts."""
    style = "width:100%;height:40em;border:0"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{escape(page)}"></iframe>'


def html_table(rows: Sequence[Mapping[str, object]]) -> str:
    columns = list(rows[0]) if rows else []
    head = "".join(f"<th>{escape(column)}</th>" for column in columns)
    body = "".join(
        "<tr>" + "".join(f"<td>{_cell(row.get(column))}</td>" for column in columns) + "</tr>"
        for row in rows[:_MOST_ROWS]
    )
    more = f"<p>{_MOST_ROWS} of {len(rows)} rows</p>" if len(rows) > _MOST_ROWS else ""
    return f"<table><tr>{head}</tr>{body}</table>{more}"


def _cell(value: object) -> str:
    return escape(f"{value:.4g}" if isinstance(value, float) else str(value))
