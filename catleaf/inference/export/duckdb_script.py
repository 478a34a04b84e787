"""The graph as a DuckDB table macro: a chain of SELECTs, with dictionaries joined and trees walked by list functions.

The macro holds the whole model, since DuckDB would look for its tables in the caller's database and not in its own.
Dictionaries, trees and weights are texts that are cast to lists as the query runs. Constant lists plan slowly.
"""

import sys
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from catleaf.core.graph import Forest, Node, Program, width_of
from catleaf.inference.export.sql import TEMPLATES, Script, identifier, spelt
from catleaf.inference.export.sql_types import Input

# A collation such as NOCASE, of a column or of the connection, would match a row with several keys.
_EXACTLY = ' COLLATE "binary"'
# Up to so many keys are spelt out. Every join carries all columns along, so a wide table cannot bear one for each.
_FEW_KEYS = 12
Lists = dict[str, np.ndarray]


@dataclass
class _Select:
    columns: dict[Node, str] = field(default_factory=dict)
    joins: list[str] = field(default_factory=list)
    reads: set[Node] = field(default_factory=set)


class DuckDB(Script):
    templates = TEMPLATES | {
        "float32": "CAST(CAST({0} AS float4) AS float8)",
        "compose": "nfc_normalize({0})",
        "matches": "regexp_full_match({0}, {1})",
        "capture": "regexp_extract({0}, {1}, 1)",
        "required": "(CASE WHEN {1} THEN {0} ELSE error({2}) END)",
    }

    def __init__(self, program: Program, name: str, inputs: dict[str, Input]) -> None:
        super().__init__(program, name, inputs)
        self.tables: list[str] = []
        self.depth: dict[Node, int] = {}
        # By depth. A table of lists has a SELECT to itself, lest the planner copy its row into a join's hash table.
        self.selects: dict[tuple[int, int], _Select] = defaultdict(_Select)

    def text(self, value: str) -> str:
        return f"({_quoted(value)}{_EXACTLY})"

    def _table(self, kind: str, lists: Lists, form: str = "{}") -> str:
        """Adds a table of one row with these lists, each put into `form`, and returns its name."""
        table, packed = self.new_table(kind), {name: _packed(values) for name, values in lists.items()}
        columns = (f"{form.format(unpack.format(f'packed.{name}'))} AS {name}" for name, (_, unpack) in packed.items())
        texts = ",\n".join(f"    {text}" for text, _ in packed.values())
        source = f"(VALUES (\n{texts}\n  )) AS packed({', '.join(packed)})"
        self.tables.append(f"{table} AS MATERIALIZED (\n  SELECT {', '.join(columns)}\n  FROM {source}\n)")
        return table

    def step(self, node: Node, expression: str | None) -> None:
        below = max((self.depth[read] for read in self.reads[node]), default=0)
        depth = self.depth[node] = 0 if node.op == "input" else below + 1
        args, stored = [self.sql[arg] for arg in node.args], node.kind == "list" and node.op != "pack"
        select = self.selects[depth, len(self.depth) * stored]
        select.reads |= self.reads[node]
        if node.op == "find" and 0 < len(node.data[0]) <= _FEW_KEYS:
            keys = list(map(self.text if node.args[0].kind == "text" else self.number, node.data[0]))
            for take in self.takes[node]:
                *values, other = map(self.number, take.data[0])
                cases = " ".join(map("WHEN {} THEN {}".format, keys, values))
                select.columns[take], self.depth[take] = f"CASE {args[0]} {cases} ELSE {other} END", depth
        elif node.op == "find":
            table = self._table("dictionary", self.dictionary(node), "unnest({})")
            key = f"{table}.key{_EXACTLY * (node.args[0].kind == 'text')}"
            select.joins.append(f"LEFT JOIN {table} ON {key} = {args[0]}")
            for at, take in enumerate(self.takes[node]):
                other, self.depth[take] = self.number(take.data[0][-1]), depth
                select.columns[take] = f"CASE WHEN {table}.key IS NULL THEN {other} ELSE {table}.c{at} END"
        elif stored:
            select.columns[node], lists = getattr(self, f"_{node.op}")(node, *args)
            select.joins.append(f"CROSS JOIN {self._table(node.op, lists)}")
        else:
            select.columns[node] = expression or (self._input(node) if node.op == "input" else f"[{', '.join(args)}]")

    def _input(self, node: Node) -> str:
        given = f"given.{identifier(node.data[0])}"
        # The way through bytes drops the column's own collation.
        typed = f"decode(encode(CAST({given} AS text)))", f"lower(typeof({given}))"
        return "CASE WHEN {} THEN error({}) ELSE {} END".format(*self.type_check(node, *typed), self.cell(node, *typed))

    def _leaves(self, node: Node, numbers: str) -> tuple[str, Lists]:
        """Walks every tree. Beyond the splits the lists give NULL, so a row stays in its leaf."""
        forest = Forest(*node.data[1:])
        down = f"coalesce(children[2 * n - CAST({numbers}[feature[n]] < threshold[n] AS int4)], n)"
        walk = f"list_reduce(range({forest.depth}), lambda n, step: {down}, root) - {len(forest.feature) + 1}"
        lists = {name: values if name == "threshold" else values.ravel() + 1 for name, values in vars(forest).items()}
        return f"list_transform(roots, lambda root: {walk})", lists

    def _sums(self, node: Node, positions: str) -> tuple[str, Lists]:
        _, values, turns = node.data
        width = values.shape[1]
        row = f"CAST({positions}[i + j // {width}] AS int4)"
        term = f"terms[{row} * {width} + j % {width} + 1]"
        terms = f"list_transform(range(1, {width_of(node.args[0]) + 1}, {turns}), lambda i: {term})"
        total = f"CAST(list_reduce({terms}, lambda a, b: a + b) AS float8)"
        sums = f"list_transform(range({width_of(node)}), lambda j: {total})"
        return sums, {"terms": values.ravel()}

    def _dense(self, node: Node, numbers: str) -> tuple[str, Lists]:
        _, weights, biases, rectified = node.data
        unit = f"list_inner_product(unit, {numbers}) + biases[i]"
        sums = f"list_transform(units, lambda unit, i: {f'greatest({unit}, 0)' if rectified else unit})"
        return sums, {"units": weights.T.astype(float), "biases": biases}

    def _lines(self, node: Node, numbers: str, pieces: str) -> tuple[str, Lists]:
        _, source, shift, *tables = node.data
        shifted = f"list_transform(sources, lambda source, i: {pieces}[source] + shifts[i])"
        line = f"heights[p] + slopes[p] * ({numbers}[sources[k]] - knots[p])"
        lists = {"sources": source + 1, "shifts": shift + 1}
        lists |= {name: table.astype(float) for name, table in zip(("knots", "heights", "slopes"), tables, strict=True)}
        return f"list_transform({shifted}, lambda p, k: {self.templates['float32'].format(line)})", lists

    def statements(self) -> list[str]:
        name, outputs = self.name, self.program.outputs
        self.selects.setdefault((0, 0), _Select())
        selects = [self.selects[key] for key in sorted(self.selects)]
        wanted, chain = {read for _, node in outputs for read in self.mentions(node)}, []
        for at, select in reversed(list(enumerate(selects))):
            wanted -= set(select.columns)
            columns = [f"{name}_row", *sorted(self.sql[kept] for kept in wanted)]
            made = "".join(f",\n    {sql} AS {self.sql[made]}" for made, sql in select.columns.items())
            source = "\n  ".join([f"{name}_step_{at - 1}" if at else f"{name}_rows AS given", *select.joins])
            chain.append(f"{name}_step_{at} AS (\n  SELECT {', '.join(columns)}{made}\n  FROM {source}\n)")
            wanted |= select.reads
        answers = ", ".join(f"{self.sql[node]} AS a{at}" for at, (_, node) in enumerate(outputs))
        ours = ", ".join(f"lower({self.text(output_name)})" for output_name, _ in outputs)
        named = ", ".join(f"answers.a{at} AS {identifier(output_name)}" for at, (output_name, _) in enumerate(outputs))
        chain = [
            *self.tables,
            f"{name}_rows AS MATERIALIZED (SELECT row_number() OVER () AS {name}_row, * "
            f"FROM query_table({name}_table))",
            *reversed(chain),
            f"{name}_answers AS MATERIALIZED (SELECT {name}_row, {answers} FROM {name}_step_{len(selects) - 1})",
        ]
        macro = (
            f"CREATE OR REPLACE MACRO {name}_predict({name}_table) AS TABLE WITH\n" + ",\n".join(chain) + "\n"
            f"SELECT given.* EXCLUDE ({name}_row), {named}\n"
            f"FROM (SELECT COLUMNS(lambda c: lower(c) NOT IN ({ours})) FROM {name}_rows) AS given\n"
            f"JOIN {name}_answers AS answers ON answers.{name}_row = given.{name}_row ORDER BY given.{name}_row;"
        )
        return [macro]


def _quoted(text: str) -> str:
    if "\0" in text:
        mark = _unused_in(text)
        return f"replace({_quoted(text.replace(chr(0), mark))}, {_quoted(mark)}, chr(0))"
    return "'" + text.replace("'", "''") + "'"


def _unused_in(text: str) -> str:
    used = set(text)
    return next(mark for mark in map(chr, range(ord("|"), sys.maxunicode)) if mark.isprintable() and mark not in used)


def _packed(values: np.ndarray) -> tuple[str, str]:
    """The values as one text, and the SQL that makes that a list of their type and shape, with {} for the text."""
    if values.dtype == object:
        mark = _unused_in("".join(values))
        return _quoted(mark.join(values)), f"string_split({{}}, chr({ord(mark)}))"
    (numbers, narrowest), lists = spelt(values), "[]" * values.ndim
    if values.ndim == 2:
        numbers = ",".join(f"[{','.join(row)}]" for row in np.reshape(numbers.split(","), values.shape))
    kind = f"float{values.dtype.itemsize}" if values.dtype.kind == "f" else narrowest
    return f"'[{numbers}]'", f"CAST(CAST({{}} AS {narrowest}{lists}) AS {kind}{lists})"
