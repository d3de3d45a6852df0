"""Names that are probably one category. They are only ever suggested."""

import re
from difflib import SequenceMatcher

import numpy as np
import pyarrow as pa

from fedenc.client.encoders.similar import Neighbours
from fedenc.common.arrays import Floats

_COMMONEST, _NEAR = 3000, 0.9


def suggest_merges(names: pa.Array, rows: Floats) -> list[dict[str, object]]:
    """Each with the commoner name to merge it `into`, those with most `rows` first."""
    order = np.argsort(-rows, kind="stable")
    times = {name: int(n) for name, n in zip(names.take(order).to_pylist(), rows[order], strict=True) if name and n}
    worded = [name for name in times if len(name) > 2 and re.search(r"[^\W\d]", name)]
    first, into = dict[str, str](), {}
    for name in worded:
        # `c++` is not `c`, and grade `a+` is not `a-`.
        if (commoner := first.setdefault(re.sub(r"[^\w+#<>]|_", "", name), name)) != name:
            into[name] = commoner
    left = [name for name in worded if name not in into][:_COMMONEST]
    place = {name: i for i, name in enumerate(left)}
    for name, near in zip(left, Neighbours("names", pa.array(left, pa.string())).of(left), strict=True):
        for other in near:
            if place[other] < place[name] and _is_slip(name, other):
                into.setdefault(name, into.get(other, other))
    return [{"name": name, "into": into[name], "rows": times[name]} for name in times if name in into]


def _is_slip(name: str, other: str) -> bool:
    """Numbers, signs and single letters tell things apart, however alike the rest is."""
    marks = [re.findall(r"[0-9]+|[+#<>]|\b\w\b", text) for text in (name, other)]
    # Words that both have, such as `development corporation`, say nothing of the rest.
    one, two = (" ".join(w for w in a.split() if w not in b.split()) for a, b in ((name, other), (other, name)))
    return marks[0] == marks[1] and one[:1] == two[:1] and SequenceMatcher(None, one, two).ratio() >= _NEAR
