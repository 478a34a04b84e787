"""What the two dialects of SQL share: expressions for single values, and dictionaries as tables."""

import math
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from catleaf.core.errors import quote
from catleaf.core.graph import SPACES, Node, Program
from catleaf.core.version import VERSION

_ROWS_IN_AN_INSERT = 20_000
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
    type_of: ClassVar[str]
    opening: ClassVar[tuple[str, ...]] = ()

    def __init__(self, program: Program, name: str, wrong_types: dict[str, str]) -> None:
        # For each category, `wrong_types` has a pattern of the SQL types that it may not come in.
        self.program, self.name, self.wrong_types = program, name, wrong_types
        self.tables: list[str] = []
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
    def array(self, values: np.ndarray) -> str:
        """A literal of the values as a flat array, which SQL counts from 1."""

    @abstractmethod
    def step(self, node: Node, expression: str | None) -> None:
        """Give the node's value its name. One with no template has no expression."""

    @abstractmethod
    def scorer(self) -> str:
        """The statement that makes what users call."""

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
        scorer = self.scorer()
        about = (
            f"-- Written by catleaf {VERSION}. model.sql.json lists the inputs and outputs, and shows how to call it."
        )
        return "\n".join([about, "BEGIN;", *self.opening, *self.tables, scorer, "COMMIT;\n"])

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

    def cell(self, node: Node, row: str) -> str:
        cell = f"{row}.{identifier(node.data[0])}"
        if node.kind == "text":
            return f"coalesce(CAST({cell} AS text), '')"
        return f"nullif(CAST({cell} AS float8), CAST('NaN' AS float8))"

    def type_check(self, node: Node, row: str) -> tuple[str, str] | None:
        """The condition that an input has a wrong type, and the message for it."""
        if (name := node.data[0]) not in self.wrong_types:
            return None
        cell = f"{row}.{identifier(name)}"
        wrong = self.templates["matches"].format(self.type_of.format(cell), self.text(self.wrong_types[name]))
        message = (
            f"column {quote(name)} is a category, and its type here spells values otherwise than training did. "
            "Load it as text, as the training file had it."
        )
        return f"{cell} IS NOT NULL AND {wrong}", self.text(message)

    def new_table(self, kind: str) -> str:
        """Names a table and drops any of that name, so that a later export takes the place of this one's tables."""
        self.made[kind] += 1
        table = f"{self.name}_{kind}_{self.made[kind]}"
        self.tables.append(f"DROP TABLE IF EXISTS {table};")
        return table

    def dictionary(self, find: Node, usable: np.ndarray | None = None) -> str:
        """A table with the column `key`, and then c0, c1 and so on for the takes."""
        table = self.new_table("dictionary")
        keys = np.array(find.data[0], object if find.args[0].kind == "text" else float)
        columns = [take.data[0][:-1] for take in self.takes[find]]
        if usable is not None:
            keys, columns = keys[usable], [column[usable] for column in columns]
        names = "".join(f", c{at} float8" for at in range(len(columns)))
        self.tables += [f"CREATE TABLE {table} (key {'text' if keys.dtype == object else 'float8'}{names});"]
        self.tables += self._inserts(table, [keys, *columns])
        return table

    def _inserts(self, table: str, columns: list[np.ndarray]) -> Iterator[str]:
        for start in range(0, len(columns[0]), _ROWS_IN_AN_INSERT):
            some = (column[start : start + _ROWS_IN_AN_INSERT] for column in columns)
            arrays = [
                f"ARRAY[{','.join(map(self.text, values))}]" if values.dtype == object else self.array(values)
                for values in some
            ]
            yield f"INSERT INTO {table} SELECT\n" + ",\n".join(f"  unnest({array})" for array in arrays) + ";"
