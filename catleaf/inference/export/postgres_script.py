"""The graph as a PL/pgSQL function of one row.

As one query, a large model would pass the limit of 1,664 columns, and be planned and compiled to machine code at each
call. A function's expressions are planned once in a session, and never compiled.
"""

import re

import numpy as np

from catleaf.core.graph import Forest, Node, Program, folded, width_of
from catleaf.inference.export.postgres_blocks import DROPPING, GRANTING, READING, TABLES
from catleaf.inference.export.sql import TEMPLATES, Script, identifier, spelt
from catleaf.inference.export.sql_types import Input
from catleaf.inference.graph.patterns import without_categories

_TYPES = {"number": "float8", "text": "text", "flag": "boolean", "list": "float8[]"}
# PostgreSQL stops where a result is too small or too large for its type.
_FLOAT32 = "(CASE WHEN abs({0}) < 7.1e-46 THEN 0 ELSE CAST(CAST({0} AS float4) AS float8) END)"
_GUARDED = {
    "multiply": "(CASE WHEN {0} = 0 OR {1} = 0 THEN {0} * {1} "
    "WHEN ln(abs({0})) + ln(abs({1})) < -700 THEN 0 ELSE {0} * {1} END)",
    "divide": "(CASE WHEN {0} = 0 THEN {0} / {1} WHEN ln(abs({0})) - ln(abs({1})) < -700 THEN 0 "
    "WHEN ln(abs({0})) - ln(abs({1})) > 700 THEN sign({0}) * sign({1}) * 1e300 ELSE {0} / {1} END)",
}
_ROWS_IN_AN_INSERT = 20_000


class Postgres(Script):
    templates = TEMPLATES | {
        "float32": _FLOAT32,
        "compose": "normalize({0}, NFC)",
        "matches": "({0} ~ ('^(?:' || {1} || ')$'))",
        "capture": "coalesce(substring({0} FROM {1}), '')",
    }

    def __init__(self, program: Program, name: str, inputs: dict[str, Input]) -> None:
        super().__init__(program, name, inputs)
        self.tables: list[str] = []
        self.read: list[str] = []
        self.variables = {"i": "int4", "j": "int4", "n": "int4", "x": "float8", "sum4": "float4", "sum8": "float8"}
        self.body: list[str] = []

    def template(self, node: Node) -> str:
        varying = all(arg.op != "constant" for arg in node.args)
        return _GUARDED[node.op] if node.op in _GUARDED and varying else super().template(node)

    def constants(self, node: Node) -> list[str]:
        return [self.text(without_categories(node.data[0]))] if node.op == "matches" else super().constants(node)

    def text(self, value: str) -> str:
        """A literal, escaped so that it reads the same whatever the session's settings."""
        return "E'" + re.sub(r"[\0-\x1f'\\\x7f]", lambda found: f"\\x{ord(found[0]):02x}", value) + "'"

    def array(self, values: np.ndarray) -> str:
        """A literal of the values as a flat array, which SQL counts from 1."""
        if values.dtype == object:
            return f"ARRAY[{','.join(map(self.text, values))}]"
        numbers, kind = spelt(values)
        return f"(CAST('{{{numbers}}}' AS {kind}[]))"

    def step(self, node: Node, expression: str | None) -> None:
        name, args = self.sql[node], [self.sql[arg] for arg in node.args]
        if node.op != "find":
            self.variables[name] = "int4[]" if node.op == "leaves" else _TYPES[node.kind]
        self.body += [f"{name} := {expression};"] if expression else getattr(self, f"_{node.op}")(node, name, *args)

    def _input(self, node: Node, name: str) -> list[str]:
        self.read.append(node.data[0])
        typed = f"cells[{len(self.read)}]", f"type_names[{len(self.read)}]"
        check = "IF {} THEN RAISE EXCEPTION USING MESSAGE = {}; END IF;".format(*self.type_check(node, *typed))
        return [check, f"{name} := {self.cell(node, *typed)};"]

    def _required(self, node: Node, name: str, value: str, holds: str) -> list[str]:
        stop = f"RAISE EXCEPTION USING MESSAGE = {self.text(node.data[0])}"
        return [f"IF {holds} IS NOT TRUE THEN {stop}; END IF;", f"{name} := {value};"]

    def _find(self, node: Node, name: str, key: str) -> list[str]:
        table = self._table(self.dictionary(node))
        names = [self.sql[take] for take in self.takes[node]]
        self.variables |= dict.fromkeys(names, "float8")
        columns = ", ".join(f"d.c{at}" for at in range(len(names)))
        others = " ".join(f"{self.sql[take]} := {self.number(take.data[0][-1])};" for take in self.takes[node])
        return [
            f"SELECT {columns} INTO {', '.join(names)} FROM {table} AS d WHERE d.key = {key} LIMIT 1;",
            f"IF NOT FOUND THEN {others} END IF;",
        ]

    def _table(self, columns: dict[str, np.ndarray]) -> str:
        table = self.new_table("dictionary")
        kinds = (f"{name} {'text' if values.dtype == object else 'float8'}" for name, values in columns.items())
        self.tables.append(f"CREATE TABLE {table} ({', '.join(kinds)});")
        # No text in PostgreSQL holds a NUL, so none could match such a key.
        usable = np.flatnonzero(["\0" not in str(key) for key in columns["key"]])
        for start in range(0, len(usable), _ROWS_IN_AN_INSERT):
            arrays = (self.array(values[usable[start : start + _ROWS_IN_AN_INSERT]]) for values in columns.values())
            self.tables.append(f"INSERT INTO {table} SELECT\n" + ",\n".join(f"  unnest({one})" for one in arrays) + ";")
        # A B-tree refuses long keys.
        self.tables += [f"CREATE INDEX ON {table} USING hash (key);", f"ANALYZE {table};"]
        return table

    def _pack(self, node: Node, name: str, *numbers: str) -> list[str]:
        return [f"{name} := ARRAY[{', '.join(numbers)}];"]

    def _each(self, node: Node, name: str, *statements: str) -> list[str]:
        """A loop that runs the statements for each place i in a new list."""
        zeros = f"array_fill(CAST(0 AS {self.variables[name][:-2]}), ARRAY[{width_of(node)}])"
        return [
            f"{name} := {zeros};",
            f"FOR i IN 1..{width_of(node)} LOOP",
            *(f"  {statement}" for statement in statements),
            "END LOOP;",
        ]

    def _leaves(self, node: Node, name: str, numbers: str) -> list[str]:
        forest = Forest(*node.data[1:])
        left = f"{numbers}[{self.array(forest.feature + 1)}[n]] < {self.array(forest.threshold)}[n]"
        return self._each(
            node,
            name,
            f"n := {self.array(forest.roots + 1)}[i];",
            f"WHILE n <= {len(forest.feature)} LOOP",
            f"  n := {self.array(forest.children + 1)}[2 * n - CAST({left} AS int4)];",
            "END LOOP;",
            f"{name}[i] := n - {len(forest.feature) + 1};",
        )

    def _sums(self, node: Node, name: str, positions: str) -> list[str]:
        _, values, turns = node.data
        width, total = values.shape[1], f"sum{values.dtype.itemsize}"
        return self._each(
            node,
            name,
            f"{total} := 0; n := (i - 1) % {width} + 1;",
            f"FOR j IN (i - 1) / {width} + 1..{width_of(node.args[0])} BY {turns} LOOP",
            f"  {total} := {total} + {self.array(values)}[CAST({positions}[j] AS int4) * {width} + n];",
            "END LOOP;",
            f"{name}[i] := {total};",
        )

    def _dense(self, node: Node, name: str, numbers: str) -> list[str]:
        """Write out a matrix product, which is several times quicker than a loop."""
        _, weights, biases, rectified = node.data
        # Products this small count for nothing, and could underflow.
        weights = np.where(np.abs(weights) < 1e-30, 0, weights)
        read = np.flatnonzero(weights.any(axis=1)).tolist()
        self.variables |= {f"x{at}": "float8" for at in read}
        units, kind = [], f"float{weights.dtype.itemsize}"
        for unit_weights, bias in zip(weights.T.astype(str), biases, strict=True):
            terms = [self.number(bias), *(f"x{at}*{kind}'{unit_weights[at]}'" for at in read)]
            units.append(folded(terms, "({}+{})".format))
        units = [f"greatest({unit}, 0)" for unit in units] if rectified else units
        return [" ".join(f"x{at} := {numbers}[{at + 1}];" for at in read), f"{name} := ARRAY[", ",\n".join(units), "];"]

    def _lines(self, node: Node, name: str, numbers: str, pieces: str) -> list[str]:
        _, source, shift, *tables = node.data
        knot, value, slope = (f"{self.array(table)}[n]" for table in tables)
        return self._each(
            node,
            name,
            f"j := {self.array(source + 1)}[i];",
            f"n := {pieces}[j] + {self.array(shift + 1)}[i];",
            f"x := {value} + {slope} * ({numbers}[j] - {knot});",
            f"{name}[i] := {_FLOAT32.format('x')};",
        )

    def statements(self) -> list[str]:
        settings = ["SET LOCAL client_encoding = 'UTF8';", "SET LOCAL client_min_messages = warning;"]
        dropping, granting = (block.format(tables=TABLES.format(self.name)) for block in (DROPPING, GRANTING))
        return [*settings, dropping, *self.tables, granting, self._function()]

    def _reading(self) -> str:
        cells = [f"given.{identifier(name)}" for name in self.read]
        return READING.format(
            names=", ".join(map(self.text, self.read)),
            texts=", ".join(f"CAST({cell} AS text)" for cell in cells),
            types=", ".join(f"pg_typeof({cell})" for cell in cells),
        )

    def _function(self) -> str:
        outputs = self.program.outputs
        lines = [
            "DECLARE",
            "given ALIAS FOR $1;",
            *(f"{name} {kind};" for name, kind in self.variables.items()),
            "cells text[]; type_ids oid[]; type_names text[]; sent bytea; head text; entry record;",
            "BEGIN",
            *[self._reading()] * bool(self.read),
            *self.body,
            f"RETURN QUERY SELECT {', '.join(self.sql[node] for _, node in outputs)};",
            "END",
        ]
        body, quote = "\n".join(lines), "$body$"
        while quote in body:
            quote = f"$_{quote[1:]}"
        answers = ", ".join(f"{identifier(name)} {_TYPES[node.kind]}" for name, node in outputs)
        return (
            f"CREATE OR REPLACE FUNCTION {self.name}_predict(anyelement) RETURNS TABLE ({answers})\n"
            f"LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 1\n"
            # Cells are read through their text, which the session's own settings could change.
            f"SET search_path FROM CURRENT SET DateStyle = 'ISO' SET extra_float_digits = 1\n"
            f"AS {quote}\n{body}\n{quote};"
        )
