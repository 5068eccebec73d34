"""`visible` belongs to `pace.report.kit.text`."""

from pace.report.kit.text import visible as visible
