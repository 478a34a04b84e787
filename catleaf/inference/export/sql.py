"""What the two dialects of SQL share: expressions for single values, the inputs' types, and dictionaries."""

import math
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from typing import ClassVar

import numpy as np

from catleaf.core.graph import SPACES, Node, Program
from catleaf.core.version import VERSION
from catleaf.inference.export.sql_types import BOOLEAN, INSTANT, REAL, Input, SqlType
from catleaf.tables.types.keys import fixed_offset

# An expression longer than this gets a name, so that none nests deeply.
_LONGEST = 600
# Arguments are numbered from 0, and the node's data follow them as literals.
TEMPLATES = {
    "add": "({0} + {1})",
    "subtract": "({0} - {1})",
    "multiply": "({0} * {1})",
    "divide": "({0} / {1})",
    "less": "({0} < {1})",
    "equal": "({0} = {1})",
    "and": "({0} AND {1})",
    "or": "({0} OR {1})",
    "not": "({0} IS NOT TRUE)",
    "where": "(CASE WHEN {0} THEN {1} ELSE {2} END)",
    "missing": "({0} IS NULL)",
    "filled": "coalesce({0}, {1})",
    "floor": "floor({0})",
    "log": "ln({0})",
    "exp": "exp({0})",
    "length": "CAST(length({0}) AS float8)",
    "join": "({0} || {1})",
    "after": "(CASE WHEN strpos({0}, {1}) > 0 THEN substr({0}, strpos({0}, {1}) + length({1})) ELSE '' END)",
    "to_number": "CAST({0} AS float8)",
    "to_text": "CAST(CAST({0} AS bigint) AS text)",
}


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def spelt(values: np.ndarray) -> tuple[str, str]:
    """The numbers with commas between them, and the narrowest type that holds them all."""
    values = np.ravel(values)
    if values.dtype.kind in "iu":
        return ",".join(map(str, values.tolist())), "int4"
    with np.errstate(over="ignore"):
        short = values.astype(np.float32)
    exact = np.array_equal(short, values, equal_nan=True)
    return ",".join((short if exact else values).astype(str)).replace("nan", "NULL"), "float4" if exact else "float8"


class Script(ABC):
    """Writes a program as SQL. A node is spelt where it is used, or worked out in a step and then called by name."""

    templates: ClassVar[dict[str, str]]

    def __init__(self, program: Program, name: str, inputs: dict[str, Input]) -> None:
        self.program, self.name, self.inputs = program, name, inputs
        self.made: Counter[str] = Counter()
        self.sql: dict[Node, str] = {}
        # The named nodes that each node's SQL mentions.
        self.reads: dict[Node, set[Node]] = {}
        self.takes: dict[Node, list[Node]] = defaultdict(list)
        self.uses = Counter(node for _, node in program.outputs)
        self.nodes = program.nodes
        for node in self.nodes:
            for at, arg in enumerate(node.args):
                # A key is named, and so is what a step may read more than once.
                self.uses[arg] += self.template(node).count(f"{{{at}}}") or (1 if node.op in ("pack", "field") else 2)
            if node.op == "take":
                self.takes[node.args[0]].append(node)

    @abstractmethod
    def text(self, value: str) -> str: ...

    @abstractmethod
    def step(self, node: Node, expression: str | None) -> None:
        """Give the node's value its name. One with no template has no expression."""

    @abstractmethod
    def statements(self) -> list[str]:
        """The statements that make what users call."""

    def template(self, node: Node) -> str:
        return self.templates.get(node.op, "")

    def constants(self, node: Node) -> list[str]:
        """The node's data, as they follow its arguments in a template."""
        return list(map(self.text, node.data))

    def number(self, value: float) -> str:
        return "CAST(NULL AS float8)" if math.isnan(value) else f"CAST('{float(value)!r}' AS float8)"

    def written(self) -> str:
        for at, node in enumerate(node for node in self.nodes if node.op != "take"):
            expression = self._expression(node)
            self.reads[node] = {read for arg in node.args for read in self.mentions(arg)}
            inline = expression and (node.op == "constant" or (self.uses[node] == 1 and len(expression) < _LONGEST))
            self.sql[node] = expression if inline and expression else f"v{at}"
            if node.op == "find":
                self.sql |= {take: f"v{at}_{column}" for column, take in enumerate(self.takes[node])}
            if not inline:
                self.step(node, expression)
        about = (
            f"-- Written by catleaf {VERSION}. model.sql.json lists the inputs and outputs, and shows how to call it."
        )
        return "\n".join([about, "BEGIN;", *self.statements(), "COMMIT;\n"])

    def mentions(self, node: Node) -> set[Node]:
        return {node} if self.sql[node][0] == "v" else self.reads[node]

    def _expression(self, node: Node) -> str | None:
        args = [self.sql[arg] for arg in node.args]
        if node.op == "constant":
            return self.text(node.data[0]) if node.kind == "text" else self.number(node.data[0])
        if node.op == "trim":
            return f"trim(BOTH {self.text(SPACES)} FROM {args[0]})"
        if node.op == "field":
            separator, at = node.data
            return f"split_part({args[0]}, {self.text(separator)}, {at + (at >= 0)})"
        if node.op == "item":
            return f"CAST({args[0]}[{node.data[0] + 1}] AS float8)"
        if template := self.template(node):
            return template.format(*args, *self.constants(node))
        return None

    def cell(self, node: Node, text: str, type_name: str) -> str:
        """An input's value, from SQL for its text and for its type's name. Only text can be cast from every type."""
        given = self.inputs[node.data[0]]
        if INSTANT in given.types:
            # Its own text would follow the connection's zone.
            instant, fixed = f"CAST({text} AS timestamptz)", fixed_offset(given.column.zone) is not None
            clock = f"CAST(timezone({self.text('UTC' if fixed else str(given.column.zone))}, {instant}) AS text)"
            written = f"CASE WHEN isfinite({instant}) THEN {clock} || '{'Z' * fixed}' END"
            text = f"CASE WHEN {self._is_among(type_name, [INSTANT])} THEN {written} ELSE {text} END"
        if node.kind == "text":
            return f"coalesce({text}, '')"
        number = f"CAST({text} AS float8)"
        for kind, applies in (BOOLEAN, BOOLEAN in given.types), (REAL, given.column.widens):
            if applies:
                value = f"CAST(CAST({text} AS boolean) AS int4)" if kind is BOOLEAN else f"CAST({text} AS float4)"
                number = f"CASE WHEN {self._is_among(type_name, [kind])} THEN CAST({value} AS float8) ELSE {number} END"
        return f"nullif({number}, CAST('NaN' AS float8))"

    def type_check(self, node: Node, text: str, type_name: str) -> tuple[str, str]:
        """The condition that an input has a wrong type, and the message for it."""
        given = self.inputs[node.data[0]]
        return f"{text} IS NOT NULL AND NOT {self._is_among(type_name, given.types)}", self.text(given.refusal)

    def _is_among(self, type_name: str, types: list[SqlType]) -> str:
        return self.templates["matches"].format(type_name, self.text("|".join(kind.family for kind in types)))

    def new_table(self, kind: str) -> str:
        self.made[kind] += 1
        return f"{self.name}_{kind}_{self.made[kind]}"

    def dictionary(self, find: Node) -> dict[str, np.ndarray]:
        """The column `key`, and then c0, c1 and so on for the takes."""
        keys = np.array(find.data[0], object if find.args[0].kind == "text" else float)
        return {"key": keys} | {f"c{at}": take.data[0][:-1] for at, take in enumerate(self.takes[find])}
