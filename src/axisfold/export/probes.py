"""The extents at which a bundle with dimensions has test vectors."""

from collections.abc import Callable, Iterator

from axisfold.extents.growing import Extents, grown
from axisfold.planning.variants import Variant, Variants

#: With fewer along an axis, a wrong stride might go unseen.
LEAST_PROBED = 3


def probed_extents(variants: Variants) -> list[Extents]:
    """The lower bounds, small ones for each variant, and each dimension's upper bound."""
    own = [each for variant in variants.variants for each in _served_by(variant, variants)]
    least = {each.name: each.min for each in variants.dimensions}
    lowest = _shrunk(variants.typical, least, variants.runs)
    highest = (
        grown(variants.dimensions, tuple(variants.conditions), [lowest, {each.name: each.max}])
        for each in variants.dimensions
    )
    found = (each for each in (lowest, *own, *highest) if each and variants.runs(each))
    return list({tuple(each.values()): each for each in found}.values())


def _served_by(variant: Variant, variants: Variants) -> Iterator[Extents]:
    """None, if the variants before it leave it no extents near those that it was chosen for."""

    def is_its_own(extents: Extents) -> bool:
        return variants.runs(extents) and variants.serving(extents) is variant

    usual = variant.size_class.typical
    near = (usual, *({**usual, name: extent - 1} for name, extent in usual.items()))
    if start := next(filter(is_its_own, near), None):
        least = {each.name: max(each.min, LEAST_PROBED) for each in variants.dimensions}
        yield _shrunk(start, least, is_its_own)


def _shrunk(extents: Extents, least: Extents, is_allowed: Callable[[Extents], bool]) -> Extents:
    """Twice over, since one dimension may hold another up, as k does a row."""
    for name in [*extents] * 2:
        for power in reversed(range(extents[name].bit_length())):
            tried = {**extents, name: extents[name] - (1 << power)}
            if tried[name] >= least[name] and is_allowed(tried):
                extents = tried
    return extents
