"""The parts of a PostgreSQL export that are the same for every model, with braces for the names."""

# Reads each input's text and type. A session plans `given.x` once for all subqueries, whatever x's type in each. So a
# subquery's row is taken apart: its JSON has the names and texts, and its binary form each type's ID and each length.
READING = """IF pg_typeof(given) = CAST('record' AS regtype) THEN
  sent := record_send(given); n := 5;
  FOR entry IN SELECT e.key, e.value FROM json_each_text(to_json(given)) AS e LOOP
    head := encode(substr(sent, n, 8), 'hex');
    n := n + 8 + greatest(CAST(CAST('x' || right(head, 8) AS bit(32)) AS int4), 0);
    i := array_position(CAST(CAST(ARRAY[{names}] AS name[]) AS text[]), entry.key);
    CONTINUE WHEN i IS NULL OR type_ids[i] IS NOT NULL;
    cells[i] := entry.value; type_ids[i] := CAST(CAST('x' || left(head, 8) AS bit(32)) AS int8);
  END LOOP;
  FOR entry IN SELECT e.name, e.place FROM unnest(ARRAY[{names}]) WITH ORDINALITY AS e(name, place) LOOP
    IF type_ids[entry.place] IS NULL THEN RAISE EXCEPTION 'the row lacks the column "%"', entry.name; END IF;
  END LOOP;
ELSE
  cells := ARRAY[{texts}];
  type_ids := ARRAY[{types}];
END IF;
type_names := ARRAY(SELECT (
  SELECT CASE WHEN t.typcategory IN ('S', 'E') THEN 'text'
    ELSE format_type(coalesce(nullif(t.typbasetype, 0), t.oid), NULL) END
  FROM pg_catalog.pg_type AS t WHERE t.oid = e.id
) FROM unnest(type_ids) AS e(id));"""
TABLES = (
    "pg_class AS c WHERE c.relnamespace = CAST(quote_ident(current_schema()) AS regnamespace) "
    "AND c.relkind = 'r' AND c.relname ~ '^{}_dictionary_[0-9]+$'"
)
# Whoever could read the earlier model's tables can read the new one's, however many each has.
DROPPING = """DO $$ DECLARE earlier regclass; BEGIN
  PERFORM set_config('catleaf.readers', coalesce(string_agg(DISTINCT
    CASE WHEN (g.given).grantee = 0 THEN 'PUBLIC' ELSE CAST(CAST((g.given).grantee AS regrole) AS text) END, ', '
  ), ''), true)
  FROM (SELECT aclexplode(coalesce(c.relacl, acldefault('r', c.relowner))) AS given FROM {tables}) AS g
  WHERE (g.given).privilege_type = 'SELECT';
  FOR earlier IN SELECT c.oid FROM {tables} LOOP EXECUTE format('DROP TABLE %s', earlier); END LOOP;
END $$;"""
GRANTING = """DO $$ DECLARE made regclass; BEGIN
  FOR made IN SELECT c.oid FROM {tables} AND current_setting('catleaf.readers') <> '' LOOP
    EXECUTE format('GRANT SELECT ON %s TO %s', made, current_setting('catleaf.readers'));
  END LOOP;
END $$;"""
