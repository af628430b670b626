"""Arm's MLGO files: decision trees from the size of a matrix product to its register tile."""

import operator
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from edgerun.backends.gpu_acc.tuning_file import Triple, read_lines
from edgerun.errors import ConfigError

_TOKEN = re.compile(r"[\[\]]|[^,\[\]]+")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq}
_FEATURES: dict[str, Callable[[int, int, int, int], float]] = {
    "m": lambda m, n, k, b: m,
    "n": lambda m, n, k, b: n,
    "k": lambda m, n, k, b: k,
    "b": lambda m, n, k, b: b,
    "r_mn": lambda m, n, k, b: m / n,
    "r_mk": lambda m, n, k, b: m / k,
    "r_nk": lambda m, n, k, b: n / k,
    "r_mnk": lambda m, n, k, b: m / (n / k),
    "workload": lambda m, n, k, b: m * n * b / 20,
}
_GEMM_TYPES = ("native", "reshaped", "reshaped-only-rhs")
_KINDS = ("gemm-type", *(f"gemm-config-{name}" for name in _GEMM_TYPES))


@dataclass(frozen=True)
class _Branch:
    feature: str
    comparison: str
    threshold: float
    yes: int
    no: int


@dataclass
class _Tree:
    gpu: str
    data_type: str
    kind: str
    line: int
    nodes: dict[int, _Branch | str | Triple] = field(default_factory=dict)

    def decide(self, size: tuple[int, int, int, int]) -> str | Triple:
        node = self.nodes[0]
        while isinstance(node, _Branch):
            holds = _COMPARISONS[node.comparison](_FEATURES[node.feature](*size), node.threshold)
            node = self.nodes[node.yes if holds else node.no]
        return node


@dataclass(frozen=True)
class Mlgo:
    trees: Collection[_Tree]

    def tile(self, device: str, data_type: str, size: tuple[int, int, int, int]) -> Triple | None:
        """(m0, n0, k0) for a product of (m, n, k, batch). Trees for the device's own GPU come before the others."""
        trees = sorted(
            (t for t in self.trees if t.data_type == data_type), key=lambda t: t.gpu not in device.casefold()
        )
        by_kind = {tree.kind: tree for tree in reversed(trees)}
        if "gemm-type" in by_kind:
            tree = by_kind.get(f"gemm-config-{by_kind['gemm-type'].decide(size)}")
        else:
            tree = next(iter(trees), None)
        found = tree and tree.decide(size)
        return found if isinstance(found, tuple) else None


def read_mlgo(path: str) -> Mlgo:
    return _Parser(path).parse()


class _Parser:
    def __init__(self, path: str) -> None:
        words = ((word.strip(), i) for i, line in enumerate(read_lines(path), 1) for word in _TOKEN.findall(line))
        self._path, self._line, self._tokens = path, 1, [token for token in words if token[0]][::-1]

    def parse(self) -> Mlgo:
        self._expect("<header>", "gemm-version")
        self._list()
        self._expect("ip-type", "gpu", "</header>", "<heuristics-table>")
        trees: dict[int, _Tree] = {}
        while not self._takes("</heuristics-table>"):
            if (number := self._integer()) in trees:
                raise self._error(f"heuristic {number} is listed twice")
            gpu, _cores, data_type = self._next(), self._integer(), self._one_of(("f32", "f16", "qasymm8"))
            _goal, _timing, kind = self._next(), self._one_of(("static", "dynamic")), self._one_of(_KINDS)
            self._list()
            trees[number] = _Tree(gpu.casefold(), data_type, kind, self._line)
        while self._tokens:
            self._expect("<heuristic")
            number = self._integer(self._next().removesuffix(">"))
            if number not in trees or trees[number].nodes:
                raise self._error(f"heuristic {number} is {'defined twice' if number in trees else 'not in the table'}")
            self._read_tree(trees[number])
        for number, tree in trees.items():
            if not tree.nodes:
                raise self._error(f"heuristic {number} is in the table but never defined", tree.line)
        return Mlgo(trees.values())

    def _read_tree(self, tree: _Tree) -> None:
        start, lines = self._line, {}
        while not self._takes("</heuristic>"):
            is_branch, number = self._one_of(("b", "l")) == "b", self._integer()
            if number in lines:
                raise self._error(f"node {number} is defined twice")
            lines[number] = self._line
            tree.nodes[number] = self._branch() if is_branch else self._leaf(tree.kind)
        pending, seen = [(0, start)], set()
        while pending:
            number, line = pending.pop()
            if number not in lines or number in seen:
                problem = "is reached twice (a cycle, or two ways to it)" if number in seen else "is missing"
                raise self._error(f"node {number} {problem}", line)
            seen.add(number)
            if isinstance(node := tree.nodes[number], _Branch):
                pending += [(node.yes, lines[number]), (node.no, lines[number])]
        for number in sorted(lines.keys() - seen):
            raise self._error(f"node {number} cannot be reached from node 0", lines[number])

    def _branch(self) -> _Branch:
        self._expect("var")
        feature, comparison = self._one_of(_FEATURES), self._one_of(_COMPARISONS)
        self._expect("num")
        try:
            threshold = float(word := self._next())
        except ValueError:
            raise self._error(f"expected a number, not {word!r}") from None
        return _Branch(feature, comparison, threshold, self._integer(), self._integer())

    def _leaf(self, kind: str) -> str | Triple:
        self._expect(kind)
        if kind == "gemm-type":
            return self._one_of(_GEMM_TYPES)
        values = [self._integer(word) for word in self._list()[:3]]
        if len(values) < 3 or 0 in values:
            raise self._error("a configuration starts with the tile m0, n0, k0, each at least 1")
        return values[0], values[1], values[2]

    def _list(self) -> list[str]:
        self._expect("[")
        return list(iter(self._next, "]"))

    def _next(self) -> str:
        if not self._tokens:
            raise self._error("the file ends too soon")
        word, self._line = self._tokens.pop()
        return word

    def _takes(self, word: str) -> bool:
        return bool(self._tokens) and self._tokens[-1][0] == word and bool(self._next())

    def _one_of(self, choices: Collection[str]) -> str:
        if (word := self._next()) not in choices:
            raise self._error(f"expected {' or '.join(choices)}, not {word[:40]!r}")
        return word

    def _expect(self, *words: str) -> None:
        for word in words:
            self._one_of([word])

    def _integer(self, word: str | None = None) -> int:
        word = self._next() if word is None else word.strip()
        if not re.fullmatch("[0-9]{1,9}", word):
            raise self._error(f"expected a whole number, not {word[:40]!r}")
        return int(word)

    def _error(self, problem: str, line: int | None = None) -> ConfigError:
        return ConfigError(f"{self._path}:{line or self._line}: {problem}")
