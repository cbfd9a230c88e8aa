"""A fast Fourier transform of one size, written out as a list of multiply-adds.

The usual recursion runs on symbols. Zeros drop out, and a sum that recurs is made once, which is how the
symmetry of real inputs halves the work.
"""

from cmath import exp, pi
from dataclasses import dataclass, field

type Term = tuple[float, int]  # a factor, and the number of the value that it multiplies
type Complex = tuple[Term, Term]
ZERO: Term = (0.0, 0)
DIGITS = 12  # factors that agree this far are the same


@dataclass
class Program:
    """Values are numbered with the inputs first. The step (a, ratio, b) makes value a + ratio × value b."""

    inputs: int
    steps: dict[tuple[int, float, int], int] = field(default_factory=dict)
    outputs: list[Term] = field(default_factory=list)

    def add(self, *terms: Term) -> Term:
        total = ZERO
        for term in terms:
            if not (total[0] and term[0]):
                total = total if total[0] else term
                continue
            # The first factor is put off, so it had better be one that costs nothing.
            (factor, a), (other, b) = sorted([total, term], key=lambda each: (abs(each[0]) != 1, each[1]))
            step = a, round(other / factor, DIGITS), b
            total = factor, self.steps.setdefault(step, self.inputs + len(self.steps))
        return total

    def combine(self, *pairs: tuple[complex, Complex]) -> Complex:
        """The sum of each number times its symbol."""
        real = [term for w, (x, y) in pairs for term in (_times(w.real, x), _times(-w.imag, y))]
        imaginary = [term for w, (x, y) in pairs for term in (_times(w.real, y), _times(w.imag, x))]
        return self.add(*real), self.add(*imaginary)

    def transposed(self) -> Program:
        """The same steps backwards, which multiply by the transpose of its matrix."""
        result = Program(len(self.outputs))
        sums = [ZERO] * (self.inputs + len(self.steps))
        for number, (factor, value) in enumerate(self.outputs):
            sums[value] = result.add(sums[value], (factor, number))
        for (a, ratio, b), value in reversed(self.steps.items()):
            sums[a] = result.add(sums[a], sums[value])
            sums[b] = result.add(sums[b], _times(ratio, sums[value]))
        result.outputs = sums[: self.inputs]
        return result


def fast_period(least: int) -> int:
    """The first from `least` on with no prime factor above 7."""
    return least if pow(2 * 3 * 5 * 7, least, least) == 0 else fast_period(least + 1)


def waves(positions: int, period: int) -> Program:
    """From the first `positions` numbers of a period to their sums with cos 0, sin 0, cos 1, sin 1, …"""
    program = Program(positions)
    spectrum = _transform(program, [((float(n < positions), n), ZERO) for n in range(period)])
    program.outputs = [term for x, y in spectrum[: period // 2 + 1] for term in (x, _times(-1, y))]
    return program


def _times(factor: float, term: Term) -> Term:
    product = round(factor * term[0], DIGITS + 2)
    return (product, term[1]) if abs(product) > 10**-DIGITS else ZERO


def _turn(share: float) -> complex:
    return exp(-2j * pi * share)


def _transform(program: Program, x: list[Complex]) -> list[Complex]:
    size = len(x)
    prime = next((n for n in range(2, size) if size % n == 0), size)
    if prime == size:
        return _transform_prime(program, x)
    power = max(prime**n for n in range(size.bit_length()) if size % prime**n == 0)
    if power < size:  # Good and Thomas: sizes with no common factor need no turns between them
        rest = size // power
        rows = [
            _transform(program, [x[(rest * a + power * b) % size] for a in range(power)]) for b in range(rest)
        ]
        columns = [_transform(program, list(column)) for column in zip(*rows, strict=True)]
        return [columns[k % power][k % rest] for k in range(size)]
    rest, result = size // prime, list(x)
    parts = [_transform(program, x[start::prime]) for start in range(prime)]
    for k in range(-(rest // 2), rest - rest // 2):  # so that k and −k meet conjugate turns
        turned = [program.combine((_turn(n * k / size), part[k])) for n, part in enumerate(parts)]
        for n, value in enumerate(_transform_prime(program, turned)):
            result[k + n * rest] = value
    return result


def _transform_prime(program: Program, x: list[Complex]) -> list[Complex]:
    size, combine = len(x), program.combine
    if size == 2:
        return [combine((1, x[0]), (sign, x[1])) for sign in (1, -1)]
    half = range(1, size // 2 + 1)
    sums, differences = ({n: combine((1, x[n]), (sign, x[-n])) for n in half} for sign in (1, -1))
    result = list(x)
    for k in range(size // 2 + 1):
        even = combine((1, x[0]), *((_turn(n * k / size).real, sums[n]) for n in half))
        odd = combine(*((_turn(n * k / size).imag, differences[n]) for n in half))
        result[k], result[-k] = (combine((1, even), (sign, odd)) for sign in (1j, -1j))
    return result
