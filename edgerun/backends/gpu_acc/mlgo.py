"""Arm's MLGO files: decision trees from the size of a matrix product to its register tile.

A file has a header, a table that lists its trees, and then the nodes of each. A tree of the kind `gemm-type` names a
kind of kernel, and the `gemm-config-` tree for that kind gives a configuration, which starts with the tile.
"""

import operator
import re
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from edgerun.backends.gpu_acc.tuning_file import Triple, read_lines
from edgerun.errors import ConfigError

_TOKEN = re.compile(r"[\[\]]|[^,\[\]]+")  # A square bracket, or whatever lies between commas and brackets.
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq}
# What a branch can test, for b products of an m by k matrix and a k by n one.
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
    """A node that leads to node `yes` if its comparison holds, and else to node `no`."""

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
    line: int  # Of its entry in the table.
    nodes: dict[int, _Branch | str | Triple] = field(default_factory=dict)

    def decide(self, size: tuple[int, int, int, int]) -> str | Triple:
        """Follow the branches from node 0 for a product of (m, n, k, batch), and return the leaf."""
        node = self.nodes[0]
        while isinstance(node, _Branch):
            holds = _COMPARISONS[node.comparison](_FEATURES[node.feature](*size), node.threshold)
            node = self.nodes[node.yes if holds else node.no]
        return node


@dataclass(frozen=True)
class Mlgo:
    """The trees of one file."""

    trees: Collection[_Tree]

    def tile(self, device: str, data_type: str, size: tuple[int, int, int, int]) -> Triple | None:
        """Return the tile (m0, n0, k0) for a product of (m, n, k, batch), or None if no tree applies.

        Trees for the device's own GPU come before the others.
        """
        trees = [tree for tree in self.trees if tree.data_type == data_type]
        trees.sort(key=lambda tree: tree.gpu not in device.casefold())
        type_trees = [tree for tree in trees if tree.kind == "gemm-type"]
        if type_trees:
            config_kind = f"gemm-config-{type_trees[0].decide(size)}"
            trees = [tree for tree in trees if tree.kind == config_kind]
        if not trees:
            return None
        leaf = trees[0].decide(size)
        return leaf if isinstance(leaf, tuple) else None


def read_mlgo(path: str) -> Mlgo:
    """Read and check a file. Any fault in it is a `ConfigError` that gives the line."""
    return _Parser(path).parse()


class _Parser:
    def __init__(self, path: str) -> None:
        self._path = path
        self._line = 1  # Of the latest token that was taken.
        self._tokens: deque[tuple[str, int]] = deque()  # Those still to come, each with its line.
        for number, line in enumerate(read_lines(path), 1):
            words = [word.strip() for word in _TOKEN.findall(line)]
            self._tokens.extend((word, number) for word in words if word)

    def parse(self) -> Mlgo:
        self._skip_header()
        trees = self._table()
        while self._tokens:
            self._expect("<heuristic")
            number = self._to_integer(self._next().removesuffix(">").strip())
            if number not in trees:
                raise self._error(f"heuristic {number} is not in the table")
            if trees[number].nodes:
                raise self._error(f"heuristic {number} is defined twice")
            self._read_nodes(trees[number])
        for number, tree in trees.items():
            if not tree.nodes:
                raise self._error(f"heuristic {number} is in the table but never defined", tree.line)
        return Mlgo(trees.values())

    def _skip_header(self) -> None:
        self._expect("<header>", "gemm-version")
        self._list()
        self._expect("ip-type", "gpu", "</header>")

    def _table(self) -> dict[int, _Tree]:
        """Read the table of trees, and return them by number, as yet without nodes."""
        self._expect("<heuristics-table>")
        trees: dict[int, _Tree] = {}
        while not self._accept("</heuristics-table>"):
            number = self._integer()
            if number in trees:
                raise self._error(f"heuristic {number} is listed twice")
            gpu = self._next()
            self._integer()  # The number of cores.
            data_type = self._one_of(("f32", "f16", "qasymm8"))
            self._next()  # What the tree was optimised for.
            self._one_of(("static", "dynamic"))
            kind = self._one_of(_KINDS)
            self._list()  # The features that it tests.
            trees[number] = _Tree(gpu.casefold(), data_type, kind, self._line)
        return trees

    def _read_nodes(self, tree: _Tree) -> None:
        first_line = self._line
        node_lines: dict[int, int] = {}
        while not self._accept("</heuristic>"):
            is_branch = self._one_of(("b", "l")) == "b"
            number = self._integer()
            if number in node_lines:
                raise self._error(f"node {number} is defined twice")
            node_lines[number] = self._line
            tree.nodes[number] = self._branch() if is_branch else self._leaf(tree.kind)
        self._check_is_tree(tree, first_line, node_lines)

    def _check_is_tree(self, tree: _Tree, first_line: int, node_lines: dict[int, int]) -> None:
        """Check that exactly one path leads from node 0 to every node, so that `decide` always ends at a leaf."""
        pending = [(0, first_line)]  # Nodes to visit, each with the line that refers to it.
        reached = set()
        while pending:
            number, line = pending.pop()
            if number in reached:
                raise self._error(f"node {number} is reached twice (a cycle, or two ways to it)", line)
            if number not in tree.nodes:
                raise self._error(f"node {number} is missing", line)
            reached.add(number)
            node = tree.nodes[number]
            if isinstance(node, _Branch):
                pending += [(node.yes, node_lines[number]), (node.no, node_lines[number])]
        unreached = tree.nodes.keys() - reached
        if unreached:
            number = min(unreached)
            raise self._error(f"node {number} cannot be reached from node 0", node_lines[number])

    def _branch(self) -> _Branch:
        self._expect("var")
        feature = self._one_of(_FEATURES)
        comparison = self._one_of(_COMPARISONS)
        self._expect("num")
        word = self._next()
        try:
            threshold = float(word)
        except ValueError:
            raise self._error(f"expected a number, not {word!r}") from None
        return _Branch(feature, comparison, threshold, yes=self._integer(), no=self._integer())

    def _leaf(self, kind: str) -> str | Triple:
        self._expect(kind)
        if kind == "gemm-type":
            return self._one_of(_GEMM_TYPES)
        values = [self._to_integer(word) for word in self._list()[:3]]
        if len(values) < 3 or 0 in values:
            raise self._error("a configuration starts with the tile m0, n0, k0, each at least 1")
        return values[0], values[1], values[2]

    def _list(self) -> list[str]:
        """Take a list in square brackets, and return its items."""
        self._expect("[")
        items = []
        while not self._accept("]"):
            items.append(self._next())
        return items

    def _next(self) -> str:
        if not self._tokens:
            raise self._error("the file ends too soon")
        word, self._line = self._tokens.popleft()
        return word

    def _accept(self, word: str) -> bool:
        """Take the next token if it is `word`, and return whether it was."""
        if not self._tokens or self._tokens[0][0] != word:
            return False
        self._next()
        return True

    def _one_of(self, choices: Collection[str]) -> str:
        word = self._next()
        if word not in choices:
            raise self._error(f"expected {' or '.join(choices)}, not {word[:40]!r}")
        return word

    def _expect(self, *words: str) -> None:
        for word in words:
            self._one_of([word])

    def _integer(self) -> int:
        return self._to_integer(self._next())

    def _to_integer(self, word: str) -> int:
        if not re.fullmatch("[0-9]{1,9}", word):
            raise self._error(f"expected a whole number, not {word[:40]!r}")
        return int(word)

    def _error(self, problem: str, line: int | None = None) -> ConfigError:
        return ConfigError(f"{self._path}:{line or self._line}: {problem}")
