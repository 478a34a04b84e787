"""The graph as a DuckDB table macro: a chain of SELECTs, with dictionaries joined and trees walked by list functions.

Trees and weights are lists in tables of one row. Written out as expressions, they would be planned anew in each query.
"""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from catleaf.core.graph import Forest, Node, Program, width_of
from catleaf.inference.export.sql import TEMPLATES, Script, identifier, spelt


@dataclass
class _Select:
    columns: dict[Node, str] = field(default_factory=dict)
    joins: list[str] = field(default_factory=list)
    reads: set[Node] = field(default_factory=set)


class DuckDB(Script):
    type_of = "lower(typeof({}))"
    templates = TEMPLATES | {
        "float32": "CAST(CAST({0} AS float4) AS float8)",
        "compose": "nfc_normalize({0})",
        "matches": "regexp_full_match({0}, {1})",
        "capture": "regexp_extract({0}, {1}, 1)",
        "required": "(CASE WHEN {1} THEN {0} ELSE error({2}) END)",
    }

    def __init__(self, program: Program, name: str, wrong_types: dict[str, str]) -> None:
        super().__init__(program, name, wrong_types)
        self.depth: dict[Node, int] = {}
        # By depth. A table of lists has a SELECT to itself, lest the planner copy its row into a join's hash table.
        self.selects: dict[tuple[int, int], _Select] = defaultdict(_Select)

    def text(self, value: str) -> str:
        spelling = "'" + value.replace("'", "''") + "'"
        return "(" + spelling.replace("\0", "' || chr(0) || '") + ")" if "\0" in value else spelling

    def array(self, values: np.ndarray) -> str:
        numbers, kind = spelt(values)
        return f"CAST('[{numbers}]' AS {kind}[])"

    def step(self, node: Node, expression: str | None) -> None:
        below = max((self.depth[read] for read in self.reads[node]), default=0)
        depth = self.depth[node] = 0 if node.op == "input" else below + 1
        args, stored = [self.sql[arg] for arg in node.args], node.kind == "list" and node.op != "pack"
        select = self.selects[depth, len(self.depth) * stored]
        select.reads |= self.reads[node]
        if node.op == "find":
            table = self.dictionary(node)
            select.joins.append(f"LEFT JOIN {table} ON {table}.key = {args[0]}")
            for at, take in enumerate(self.takes[node]):
                other, self.depth[take] = self.number(take.data[0][-1]), depth
                select.columns[take] = f"CASE WHEN {table}.key IS NULL THEN {other} ELSE {table}.c{at} END"
        elif stored:
            select.columns[node], lists = getattr(self, f"_{node.op}")(node, *args)
            table = self.new_table(node.op)
            self.tables.append(
                f"CREATE TABLE {table} AS SELECT\n"
                + ",\n".join(f"  {sql} AS {name}" for name, sql in lists.items())
                + ";"
            )
            select.joins.append(f"CROSS JOIN {table}")
        else:
            select.columns[node] = expression or (self._input(node) if node.op == "input" else f"[{', '.join(args)}]")

    def _input(self, node: Node) -> str:
        cell, check = self.cell(node, "given"), self.type_check(node, "given")
        return f"CASE WHEN {check[0]} THEN error({check[1]}) ELSE {cell} END" if check else cell

    def _leaves(self, node: Node, numbers: str) -> tuple[str, dict[str, str]]:
        """Walks every tree. Beyond the splits the lists give NULL, so a row stays in its leaf."""
        forest = Forest(*node.data[1:])
        down = f"coalesce(children[2 * n - CAST({numbers}[feature[n]] < threshold[n] AS int4)], n)"
        walk = f"list_reduce(range({forest.depth}), lambda n, step: {down}, root) - {len(forest.feature) + 1}"
        lists = {
            name: self.array(values if name == "threshold" else values + 1) for name, values in vars(forest).items()
        }
        return f"list_transform(roots, lambda root: {walk})", lists

    def _sums(self, node: Node, positions: str) -> tuple[str, dict[str, str]]:
        _, values, turns = node.data
        width, kind = values.shape[1], f"float{values.dtype.itemsize}"
        row = f"CAST({positions}[i + j // {width}] AS int4)"
        term = f"terms[{row} * {width} + j % {width} + 1]"
        terms = f"list_transform(range(1, {width_of(node.args[0]) + 1}, {turns}), lambda i: {term})"
        total = f"CAST(list_reduce({terms}, lambda a, b: a + b) AS float8)"
        sums = f"list_transform(range({width_of(node)}), lambda j: {total})"
        return sums, {"terms": f"CAST({self.array(values)} AS {kind}[])"}

    def _dense(self, node: Node, numbers: str) -> tuple[str, dict[str, str]]:
        _, weights, biases, rectified = node.data
        unit = f"list_inner_product(unit, {numbers}) + biases[i]"
        units = f"CAST([{', '.join(f'CAST({self.array(unit)} AS float8[])' for unit in weights.T)}] AS float8[][])"
        sums = f"list_transform(units, lambda unit, i: {f'greatest({unit}, 0)' if rectified else unit})"
        return sums, {"units": units, "biases": self.array(biases)}

    def _lines(self, node: Node, numbers: str, pieces: str) -> tuple[str, dict[str, str]]:
        _, source, shift, *tables = node.data
        shifted = f"list_transform(sources, lambda source, i: {pieces}[source] + shifts[i])"
        line = f"heights[p] + slopes[p] * ({numbers}[sources[k]] - knots[p])"
        lists = zip(("sources", "shifts", "knots", "heights", "slopes"), (source + 1, shift + 1, *tables), strict=True)
        rounded = self.templates["float32"].format(line)
        return f"list_transform({shifted}, lambda p, k: {rounded})", {
            name: f"CAST({self.array(values)} AS float8[])" if values.dtype.kind == "f" else self.array(values)
            for name, values in lists
        }

    def scorer(self) -> str:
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
            f"{name}_rows AS MATERIALIZED (SELECT row_number() OVER () AS {name}_row, * "
            f"FROM query_table({name}_table))",
            *reversed(chain),
            f"{name}_answers AS MATERIALIZED (SELECT {name}_row, {answers} FROM {name}_step_{len(selects) - 1})",
        ]
        return (
            f"CREATE OR REPLACE MACRO {name}_predict({name}_table) AS TABLE WITH\n" + ",\n".join(chain) + "\n"
            f"SELECT given.* EXCLUDE ({name}_row), {named}\n"
            f"FROM (SELECT COLUMNS(lambda c: lower(c) NOT IN ({ours})) FROM {name}_rows) AS given\n"
            f"JOIN {name}_answers AS answers ON answers.{name}_row = given.{name}_row ORDER BY given.{name}_row;"
        )
