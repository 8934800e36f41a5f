"""Parses the size expressions of a `.pt2` and prints them again. torch gives them to sympy, which evaluates Python."""

import re
from dataclasses import dataclass

from strategies.pytorch.clean import NeedsTrust

_ARITHMETIC = "Integer Rational Add Mul Pow Mod Max Min Abs floor ceiling Piecewise ExprCondPair"
_LOGIC = "And Or Not Equality Unequality LessThan GreaterThan StrictLessThan StrictGreaterThan"
_OF_TORCH = (
    "FloorDiv CeilDiv CleanDiv IntTrueDiv FloatTrueDiv PythonMod ModularIndexing Where LShift RShift PowByNatural "
    "FloatPow FloorToInt CeilToInt TruncToInt RoundToInt RoundDecimal ToFloat TruncToFloat Identity "
    "IsNonOverlappingAndDenseIndicator BitwiseFn_bitwise_and BitwiseFn_bitwise_or BitwiseFn_bitwise_xor"
)
_OPAQUE = "sqrt cos cosh sin sinh tan tanh asin acos atan exp log asinh log2"
_FUNCTIONS = {*f"{_ARITHMETIC} {_LOGIC} {_OF_TORCH}".split(), *(f"OpaqueUnaryFn_{name}" for name in _OPAQUE.split())}
_CONSTANTS = {"true", "false", "True", "False", "oo", "-oo", "int_oo", "-int_oo", "nan"}
_ASSUMPTIONS = {"integer", "real", "positive", "negative", "nonnegative", "nonpositive", "nonzero", "finite"}

# The letters tell torch whether a symbol is an integer or a float, and whether its value is known ahead of a run.
_SYMBOL = re.compile(r"(s|u|zf|zuf)([0-9]{1,6})")
_INTEGER = re.compile(r"-?[0-9]+")
_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]*(?:e[-+]?[0-9]+)?")
_TOKEN = re.compile(r"'[^']*'|-?\w+|\S")


@dataclass(frozen=True)
class _Call:
    """A node of the tree. A leaf is text that has been printed from its value."""

    function: str
    arguments: tuple["_Call | str", ...]

    def __str__(self) -> str:
        return f"{self.function}({', '.join(map(str, self.arguments))})"


def reprinted(text: str) -> str:
    """`text` is as `sympy.srepr` writes it: `Mul(Integer(2), Symbol('s0', integer=True))`."""
    parser = _Parser(text)
    try:
        tree = parser.expression()
        parser.expect("")
    except ValueError:
        raise NeedsTrust(f"it has the size expression {text[:80]!r}, which is more than arithmetic") from None
    return str(tree)


def reprinted_key(text: str) -> str | None:
    """Of a range: a symbol, or a dim that is derived from one, such as `2*s0 + 1`. None for anything else."""
    found = re.fullmatch(rf"(?:([0-9]+)\*)?({_SYMBOL.pattern})(?: ([-+]) ([0-9]+))?", text)
    if not found:
        return None
    factor, symbol, _, _, sign, offset = found.groups()
    scaled = f"{int(factor)}*{_symbol(symbol)}" if factor else _symbol(symbol)
    return f"{scaled} {sign} {int(offset)}" if offset else scaled


def _symbol(name: str) -> str:
    found = _SYMBOL.fullmatch(name)
    if not found:
        raise ValueError(name)
    return f"{found[1]}{int(found[2])}"


class _Parser:
    """It raises ValueError for anything outside its grammar."""

    def __init__(self, text: str) -> None:
        self._tokens = _TOKEN.findall(text)[::-1]

    def expression(self) -> _Call | str:
        word = self._next()
        if _INTEGER.fullmatch(word):
            return str(int(word))
        if word in _CONSTANTS:
            return word
        self.expect("(")
        if word == "Symbol":
            arguments = self._symbol_arguments()
        elif word == "Float":
            arguments = self._float_arguments()
        elif word in _FUNCTIONS:
            arguments = [self.expression()]
            while self._skips(","):
                arguments.append(self.expression())
        else:
            raise ValueError(word)
        self.expect(")")
        return _Call(word, tuple(arguments))

    def expect(self, *wanted: str) -> str:
        """The end of the text is an empty token."""
        token = self._next()
        if token not in wanted:
            raise ValueError(token)
        return token

    def _symbol_arguments(self) -> list[_Call | str]:
        arguments: list[_Call | str] = [repr(_symbol(self._quoted()))]
        while self._skips(","):
            assumption = self.expect(*_ASSUMPTIONS)
            self.expect("=")
            arguments.append(f"{assumption}={self.expect('True', 'False')}")
        return arguments

    def _float_arguments(self) -> list[_Call | str]:
        digits = self._quoted()
        if not _DECIMAL.fullmatch(digits):
            raise ValueError(digits)
        for token in (",", "precision", "="):
            self.expect(token)
        return [f"'{float(digits)!r}'", f"precision={int(self._next())}"]

    def _quoted(self) -> str:
        token = self._next()
        if not token.startswith("'"):
            raise ValueError(token)
        return token[1:-1]

    def _skips(self, token: str) -> bool:
        is_next = self._tokens[-1:] == [token]
        if is_next:
            self._tokens.pop()
        return is_next

    def _next(self) -> str:
        return str(self._tokens.pop()) if self._tokens else ""
