"""Terms: the unsigned integers that features test, each written for arrays and for gates."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from learnsynth.data.encoding import Encoding
from learnsynth.data.input_spec import input_spec_of
from learnsynth.logic.builder import Builder


@dataclass(frozen=True, eq=False)
class Term(ABC):
    """An integer of `width` bits that lay in `least <= value <= most` on the training rows.

    Features clip a term to that range. A term that is made of others must clip those itself: by
    `ndarray.clip` in `values`, and by reading their `Bit` features in `build`.
    """

    width: int
    least: int
    most: int
    # The number of its codes if they have no order, and 0 for a number.
    categories: int = field(default=0, kw_only=True)

    @abstractmethod
    def values(self, fields: np.ndarray) -> np.ndarray:
        """Unsigned (rows,), from the fields (rows, fields)."""

    @abstractmethod
    def build(self, builder: Builder, fields: list[list[int]]) -> list[int]:
        """Its literals from those of each field, lowest bit first."""

    @abstractmethod
    def price(self, arity: int) -> int:
        """The LUTs of `arity` inputs that `build` takes, or the gates if that is 2."""

    def has_cut(self, cut: int) -> bool:
        """Whether `value >= cut` differs between the ends of the range."""
        return self.least < cut <= self.most


@dataclass(frozen=True, eq=False)
class FieldTerm(Term):
    """One field of the input, as it stands."""

    index: int

    def values(self, fields: np.ndarray) -> np.ndarray:
        return fields[:, self.index]

    def build(self, builder: Builder, fields: list[list[int]]) -> list[int]:
        return fields[self.index]

    def price(self, arity: int) -> int:
        return 0


def terms_of(encoding: Encoding, values: np.ndarray) -> list[Term]:
    """The terms that all learners get for these training rows: first one for each field, in order.

    The pixels of an image share one range, as warps move them; `WarpSampler` refuses any further
    term. Categories have no order, so their range is the whole field.
    """
    least, most = values.min(axis=0), values.max(axis=0)
    if input_spec_of(encoding, 0).is_warpable:
        least[:], most[:] = least.min(), most.max()
    flags = {each.name: at for at, each in enumerate(encoding.fields) if each.kind == "missing"}
    terms: list[Term] = []
    for index, each in enumerate(encoding.fields):
        low, high, categories = least[index], most[index], 0
        if each.kind == "category":
            low, high, categories = 0, (1 << each.width) - 1, each.largest + 1
        elif each.kind == "number" and each.name in flags:
            # The code that stands in for a missing value is no value.
            present = values[values[:, flags[each.name]] == 0, index]
            if len(present):
                low, high = present.min(), present.max()
        terms.append(FieldTerm(each.width, int(low), int(high), index, categories=categories))
    return terms


def term_values(terms: Sequence[Term], fields: np.ndarray) -> np.ndarray:
    """(rows, terms) from (rows, fields). Where the terms are just the fields, nothing is copied."""
    further = [term.values(fields) for term in terms[fields.shape[1] :]]
    return np.column_stack([fields, *further]) if further else fields
