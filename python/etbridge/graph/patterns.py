"""The engine of the passes. A rewrite is a `Rule`: a pattern, and a function of what it names.

    def _double(edit: Editor, node: Node, x: Node) -> Node | None:
        return insert(node, aten.mul.Tensor, x, 2)

    apply_rules(program, [Rule(Call(aten.add.Tensor, named("x"), named("x"), alpha=1), _double)])

PyTorch's matchers compare a graph with one traced spelling. These patterns have alternatives, read
arguments by their schema with its defaults, and serve the ATen and the Edge dialect alike.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from torch.export import ExportedProgram
from torch.fx import Graph, Node

from .constants import Constants, MixedTagsError
from .nodes import arguments, calls, operator_of, same_sizes, value
from .rewrite import allow_any_strides, editable, functional, tidy

# What a pattern has named so far. "node" is the call that the whole pattern is tried on.
Found = dict[str, Any]


class Pattern(ABC):
    """Describes a node, or any other argument of a call. `a | b` is either, `a` first."""

    @abstractmethod
    def match(self, subject: Any, found: Found) -> Iterator[Found]:
        """`found` with this pattern's names added, for each way in which `subject` fits."""

    def first(self, subject: Any) -> Found | None:
        return next(self.match(subject, {"node": subject}), None)

    def named(self, name: str) -> "Pattern":
        """Hands the subject to the rule's function. A name that comes twice is one subject."""

        def bind(subject: Any, found: Found) -> Iterator[Found]:
            if found.get(name, subject) == subject:
                yield from self.match(subject, found | {name: subject})

        return _Function(bind)

    def where(self, holds: Callable[[Any], object]) -> "Pattern":
        """Fits only if `holds` of the subject, which is asked once all else fits."""
        return _Function(lambda x, found: (each for each in self.match(x, found) if holds(x)))

    def behind(self, step: Callable[[Any, Node], Any]) -> "Pattern":
        """Tries `step(subject, node)` in the subject's place, as to look through copies."""

        def follow(subject: Any, found: Found) -> Iterator[Found]:
            if isinstance(subject, Node) and (earlier := step(subject, found["node"])) is not None:
                yield from self.match(earlier, found)

        return _Function(follow)

    def __or__(self, other: "Pattern") -> "Pattern":
        def either(subject: Any, found: Found) -> Iterator[Found]:
            yield from self.match(subject, found)
            yield from other.match(subject, found)

        return _Function(either)


@dataclass(frozen=True)
class _Function(Pattern):
    function: Callable[[Any, Found], Iterator[Found]]

    def match(self, subject: Any, found: Found) -> Iterator[Found]:
        return self.function(subject, found)


ANY: Pattern = _Function(lambda _, found: iter([found]))
named = ANY.named


class Call(Pattern):
    """A call of one ATen operator, or of any in a tuple.

    Arguments go by position or by their name in the schema, and those left out may be anything.
    Each is a pattern, or a value to be equal to. With `commutes`, the first two may change places.
    """

    def __init__(self, operators: Any, /, *first: Any, commutes: bool = False, **others: Any):
        self.operators = operators if isinstance(operators, tuple) else (operators,)
        self._expected = [*first, *others.values()]
        self._positions, self._names, self._commutes = len(first), list(others), commutes

    def match(self, subject: Any, found: Found) -> Iterator[Found]:
        if operator_of(subject) not in self.operators:
            return
        given = arguments(subject)
        actual = [*list(given.values())[: self._positions], *(given[name] for name in self._names)]
        yield from _match_all(self._expected, actual, found)
        if self._commutes:
            yield from _match_all(self._expected, [actual[1], actual[0], *actual[2:]], found)


def _match_all(expected: Sequence[Any], actual: Sequence[Any], found: Found) -> Iterator[Found]:
    if not expected:
        yield found
    elif isinstance(expected[0], Pattern):
        for each in expected[0].match(actual[0], found):
            yield from _match_all(expected[1:], actual[1:], each)
    elif expected[0] == actual[0]:
        yield from _match_all(expected[1:], actual[1:], found)


class Rule(NamedTuple):
    """`rewrite(edit, node, **names)` is called for each way in which a call fits `pattern`, until
    it returns a node: what takes the call's place, or the call itself if it has seen to that.

    It returns None to decline, and whatever it has inserted by then is dropped. To derive a
    constant from weights with different tags declines too.
    """

    pattern: Call
    rewrite: Callable[..., Node | None]


class Editor:
    """A copy of a program that rules are applied to. `state` is as for `Constants`."""

    def __init__(self, program: ExportedProgram, state: Collection[str] = ()) -> None:
        self.program = editable(program)
        self._state = state
        self._restrided: set[Graph] = set()

    @cached_property
    def constants(self) -> Constants:
        return Constants(self.program, self._state)

    def apply(self, rules: Sequence[Rule]) -> None:
        """Gives each call in order, in branches and loops too, to the first rule that takes it."""
        for node in list(calls(self.program)):
            if not node._erased and (new := self._rewritten(node, rules)) not in (None, node):
                self.replace(node, new)

    def replace(self, old: Node, new: Node) -> None:
        old.replace_all_uses_with(new)
        if not same_sizes(value(old).stride(), value(new).stride()):
            self._restrided.add(old.graph)
        old.graph.erase_node(old)

    def finish(self) -> ExportedProgram:
        for graph in self._restrided:
            allow_any_strides(graph)
        program = tidy(self.program)
        if "constants" in vars(self):
            self.constants.drop_unused()
        return program

    def _rewritten(self, node: Node, rules: Sequence[Rule]) -> Any:
        for pattern, rewrite in rules:
            for found in pattern.match(node, {"node": node}):
                try:
                    if (new := rewrite(self, **found)) is not None:
                        return new
                except MixedTagsError:
                    continue
        return None


def apply_rules(
    program: ExportedProgram, rules: Sequence[Rule], state: Collection[str] = ()
) -> ExportedProgram:
    """`program` after `rules`. The argument is not changed, nor copied if no rule can apply."""
    program = functional(program)
    operators = {each for rule in rules for each in rule.pattern.operators}
    if operators.isdisjoint(map(operator_of, calls(program))):
        return program
    edit = Editor(program, state)
    edit.apply(rules)
    return edit.finish()
