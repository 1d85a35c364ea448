"""Items of 8 to 64 bits in a memory of words, for the dialects that address only words."""

from axisfold.syntax.expressions import Expr, constant, vector
from axisfold.syntax.statements import Memory, Statement


def load_from_words(memory: Memory, bits: int, index: Expr) -> Expr:
    if bits >= 32:
        return vector([memory[index * (bits // 32) + word] for word in range(bits // 32)])
    return memory[index // (32 // bits)] >> index % (32 // bits) * bits & (1 << bits) - 1


def store_in_words(memory: Memory, bits: int, index: Expr, value: Expr) -> list[Statement]:
    if bits >= 32:
        words = range(bits // 32)
        return [Statement("store", memory, (index * len(words) + n, value[n])) for n in words]
    word, shift = index // (32 // bits), index % (32 // bits) * bits
    return [
        Statement("atomic_and", memory, (word, ~(constant((1 << bits) - 1) << shift))),
        Statement("atomic_or", memory, (word, value << shift)),
    ]
