"""Charts that need no network: in a notebook, and saved as a page."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any, cast

import altair as alt
import polars as pl
from altair.typing import ChartType

from appalens.report.values import to_json

# Past this many rows a chart becomes a picture, as the notebook would otherwise hold every row.
MOST_INTERACTIVE_ROWS = 5000
_CONTAINER_SIZE = {"width": 600, "height": 300}


def draw_offline() -> None:
    """Make Altair draw without loading scripts from the network, unless the user chose a renderer."""
    # It replaces the one called "default", because `save` always uses that one.
    alt.data_transformers.register("default", _all_rows)
    if alt.data_transformers.active == "default":
        alt.data_transformers.enable("default")
    if alt.renderers.active == "default":  # which loads Vega from a CDN
        alt.renderers.register("appalens", _chart_bundle)
        alt.renderers.enable("appalens")


def _all_rows(data: Any, **_options: Any) -> Any:
    """Every row, in JSON's types. Altair converts a column of times, but no decimals or nested values."""
    if not isinstance(data, pl.DataFrame):
        return alt.default_data_transformer(data, max_rows=sys.maxsize)
    seconds = pl.selectors.duration().dt.total_seconds(fractional=True)
    return json.loads(to_json(alt.default_data_transformer(data.with_columns(seconds), max_rows=sys.maxsize)))


def _chart_bundle(spec: dict[str, Any], **_: Any) -> dict[str, Any]:
    """Vega for JupyterLab, whose own Vega-Lite is older than Altair's, and SVG for other viewers."""
    import vl_convert

    spec = _with_fixed_size(spec)
    if sum(len(rows) for rows in spec.get("datasets", {}).values()) > MOST_INTERACTIVE_ROWS:
        return {"image/png": vl_convert.vegalite_to_png(spec, allowed_base_urls=[]), "text/plain": "<chart>"}
    vega = vl_convert.vegalite_to_vega(spec) | {"$schema": "https://vega.github.io/schema/vega/v5.json"}
    return {
        "application/vnd.vega.v5+json": vega,
        "image/svg+xml": vl_convert.vega_to_svg(vega, allowed_base_urls=[]),
        "text/plain": "<chart>",
    }


def _with_fixed_size(spec: dict[str, Any]) -> dict[str, Any]:
    """`spec` with a number for each size that is "container", which would freeze JupyterLab's tab."""
    fixed = spec | {side: size for side, size in _CONTAINER_SIZE.items() if spec.get(side) == "container"}
    for key in ("layer", "concat", "hconcat", "vconcat"):
        if key in spec:
            fixed[key] = [_with_fixed_size(part) for part in spec[key]]
    if "spec" in spec:  # of a faceted or repeated chart
        fixed["spec"] = _with_fixed_size(spec["spec"])
    return fixed


class ScriptSafeJson(json.JSONEncoder):
    """JSON that cannot end the script element that holds it."""

    def encode(self, o: Any) -> str:
        return super().encode(o).replace("<", "\\u003c")


class _SelfContained(alt.TopLevelMixin):
    """A chart whose saved HTML includes Vega, and which keeps its colours when combined with another."""

    def save(self, fp: Any, format: Any = None, *arguments: Any, **options: Any) -> None:
        named = Path(fp).suffix.removeprefix(".") if isinstance(fp, str | Path) else None
        if (format or named) == "html":
            options = {"inline": True, "json_kwds": {"cls": ScriptSafeJson}} | options
        super().save(fp, format, *arguments, **options)

    def __or__(self, other: Any) -> Any:
        return self_contained(alt.hconcat(cast(ChartType, self), other).resolve_scale(color="independent"))

    def __and__(self, other: Any) -> Any:
        return self_contained(alt.vconcat(cast(ChartType, self), other).resolve_scale(color="independent"))


_SELF_CONTAINED = {
    kind: type(kind.__name__, (_SelfContained, kind), {})
    for kind in (alt.Chart, alt.LayerChart, alt.HConcatChart, alt.VConcatChart)
}


def self_contained(chart: Any) -> Any:
    """The same chart, as a `_SelfContained` subclass of its own class."""
    if isinstance(chart, _SelfContained):
        return chart
    return _SELF_CONTAINED[type(chart)](**chart._kwds)
