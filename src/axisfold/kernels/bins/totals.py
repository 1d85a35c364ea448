"""Adding to a bin's total in memory. A digit's carry is seen by the one thread that caused it."""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from axisfold.reducers.bin_totals import BinTotal
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import (
    Expr,
    constant,
    intrinsic,
    pairwise,
    shift_right_signed,
    vector,
)
from axisfold.syntax.floats import is_finite
from axisfold.syntax.statements import Memory
from axisfold.syntax.wide import widen


@contextmanager
def counting(body: Body, name: str, first: Expr, end: Expr, step: int = 1) -> Iterator[Expr]:
    number = body.variable(name, first)
    with body.while_(number < end):
        yield number
        body.assign(number, number + step)


@dataclass(frozen=True)
class Totals:
    """Totals in one memory. Where that is not atomic, each belongs to a single thread."""

    body: Body
    memory: Memory
    total: BinTotal
    step: int = 1  # from one word of a total to its next
    carries: bool = False  # whether a count may outgrow its first word

    def add(self, first: Expr, amount: Expr) -> None:
        """`first` is the total's first word."""
        if self.total.is_float:
            self._add_float(self.body.let("first_word", first), amount)
        elif self.total.weight is None and not self.carries:
            self._update("add", first, amount)
        else:
            amount = widen(amount) if amount.type.words == 1 else self.body.let("amount", amount)
            high = self.body.let("high", amount[1] + self._carry_of_adding(first, amount[0]))
            with self.body.when(high.differs(0)):
                self._update("add", first + self.step, high)

    def absorb(self, first: Expr, copies_of: Callable[[Expr], Sequence[Expr]]) -> None:
        """Add other totals, given the function from a word's number to that word of each."""
        body, total = self.body, self.total
        if not total.is_float:
            amount = body.let("amount", merged(total, copies_of))
            with body.when(amount.differs(0)):
                self.add(first, amount)
            return
        carry = body.variable("carry", constant(0))
        with counting(body, "place", constant(0), constant(total.digits)) as place:
            terms = [body.let("digit", each) for each in copies_of(place)]
            wide = [widen(each, signed=True) for each in (*terms, carry)]
            digits = body.let("digits", pairwise(Expr.__add__, wide))
            body.assign(carry, digits[1])
            with body.when(digits[0].differs(0)):
                body.assign(carry, carry + self._carry_of_adding(first + place, digits[0]))
        noted = body.let("noted", pairwise(operator.or_, copies_of(constant(total.digits))))
        with body.when(noted.differs(0)):
            self._update("or", first + total.digits, noted)

    def _add_float(self, first: Expr, amount: Expr) -> None:
        body, total = self.body, self.total
        amount, end = body.let("amount", amount), first + total.digits * self.step
        is_number = body.let("is_number", is_finite(amount))
        with body.when(~is_number):
            self._update("or", end, total.infinities(amount))
        with body.when(is_number):
            place, words = total.addend(amount)
            at, carry = body.let("lowest_word", first + place * self.step), constant(0)
            for word in words[:-1]:
                own = constant(0) if carry.is_constant(0) else intrinsic("carry", word, carry)
                carry = body.let("carry", own + self._carry_of_adding(at, word + carry))
                at += self.step
            rest, at = body.variable("rest", words[-1] + carry), body.variable("word_at", at)
            # Few elements reach the loop, which costs more than a branch.
            for block in (body.when, body.while_):
                with block(rest.differs(0) & (at < end)):
                    carried = shift_right_signed(rest, 31) + self._carry_of_adding(at, rest)
                    body.assign_all([rest, at], [carried, at + self.step])

    def _carry_of_adding(self, index: Expr, word: Expr) -> Expr:
        body, memory = self.body, self.memory
        index, word = body.let_all(["word_index", "addend"], [index, word])
        before = body.let(
            "before", memory.update("add", index, word) if memory.atomic else memory[index]
        )
        if not memory.atomic:
            body.store(memory, index, before + word)
        return intrinsic("carry", before ^ self.total.bias, word)

    def _update(self, op: str, index: Expr, word: Expr) -> None:
        body, memory = self.body, self.memory
        if memory.atomic:
            body.emit(f"atomic_{op}", memory, index, word)
        else:
            index = body.let("word_index", index)
            body.store(memory, index, memory[index] + word if op == "add" else memory[index] | word)


def merged(total: BinTotal, copies_of: Callable[[Expr], Sequence[Expr]]) -> Expr:
    """The sum of the copies of a count, or of an integer."""
    lows = copies_of(constant(0))
    if total.weight is None:
        return pairwise(Expr.__add__, lows)
    pairs = zip(lows, copies_of(constant(1)), strict=True)
    return pairwise(Expr.__add__, [vector(pair) for pair in pairs])
