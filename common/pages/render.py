"""Rendering a page. Everything put into a template is escaped, and the page loads nothing."""

from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np


@dataclass(frozen=True)
class Axis:
    """Maps values to positions in a drawing, pinning those beyond its ends."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        return round(float(np.interp(value, [self.low, self.high], [self.start, self.end])), 1)


def render(package: str, template: str, **values: Any) -> str:
    """Fill a template that lies in `package`. It can extend `page.html`."""
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(name, ".") for name in (package, "fedenc.common.pages")])
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["number"] = number
    return environment.get_template(template).render(**values)


def number(value: float | None, spec: str) -> str:
    return "n/a" if value is None else format(value, spec)
