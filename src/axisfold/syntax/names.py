"""What a shader calls its values."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, count

from axisfold.syntax.expressions import Expr

#: For a value that its author did not name: what its last operation makes.
_NOUNS = {
    "add": "sum",
    "subtract": "difference",
    "multiply": "product",
    "divide": "quotient",
    "minimum": "least",
    "maximum": "greatest",
    "select": "chosen",
    "negate": "negated",
    "less": "is_less",
    "greater": "is_greater",
    "at_most": "is_at_most",
    "at_least": "is_at_least",
    "equal": "is_equal",
    "unequal": "differs",
    "and": "masked",
    "and.bool": "both_hold",
    "or": "joined",
    "or.bool": "either_holds",
    "xor": "flipped",
    "not": "inverted",
    "vector": "word_pair",
    "vector.u32x4": "four_words",
    "component": "word",
    "to_bits": "bits",
    "convert.u32": "integer",
    **dict.fromkeys(("shift_left", "shift_right", "shift_right_signed"), "shifted"),
    **dict.fromkeys(("from_bits", "convert", "convert_signed"), "real"),
    **dict.fromkeys(("from_low_half", "from_high_half"), "widened"),
}


@dataclass(eq=False)
class Name:
    """Its text is settled last, so that values which nothing uses leave no gaps in the numbers."""

    stem: str
    text: str = ""

    def __str__(self) -> str:
        return self.text


def noun_for(node: Expr) -> str:
    if node.op in ("load", "load_after", "fetch"):
        return f"{node.detail.name}_data"
    made_by = node.detail.name if node.op == "call" else node.op
    noun = _NOUNS.get(f"{node.op}.{node.type.value}") or _NOUNS.get(node.op)
    return noun or f"{made_by}_result"


def spell(names: Iterable[Name], taken: Iterable[str]) -> None:
    """Each gets its stem, or else the stem's next number."""
    used, numbers = set(taken), dict[str, "count[int]"]()
    for name in names:
        numbered = (f"{name.stem}_{n}" for n in numbers.setdefault(name.stem, count(2)))
        name.text = next(text for text in chain([name.stem], numbered) if text not in used)
        used.add(name.text)
