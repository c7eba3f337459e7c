-- duckpot: the algebra of potentials as macros, for DuckDB 1.4 and later.
--
--   .read sql/duckpot.sql
--   FROM pot_prob('events.parquet', ['converted'], given := ['country']);
--
-- The public macros, pot_*, are at the end. Each runs one statement that the _pot_sql_* macros
-- write as text. All helpers are scalar macros: DuckDB 2.0 refuses a table macro inside a view that
-- is passed to the same macro, so a shared table macro would stop views from being chained.
--
-- Inside a statement, a table whose variables aren't known in advance carries the constant column
-- __pot_k, because COLUMNS can't match nothing and a natural join needs a shared column.


---- Quoting. The caller's text enters a statement only through these. -----------------------------

CREATE OR REPLACE MACRO _pot_id(name) AS '"' || replace(name, '"', '""') || '"';

CREATE OR REPLACE MACRO _pot_literal(value) AS
coalesce('''' || replace(value::VARCHAR, '''', '''''') || '''', 'NULL');

CREATE OR REPLACE MACRO _pot_concat(parts, separator) AS
coalesce(list_aggregate(parts, 'string_agg', separator), '');

CREATE OR REPLACE MACRO _pot_ids(names) AS
_pot_concat([_pot_id(__name) FOR __name IN names], ', ');

-- The same, with a comma after each name, to go before another column.
CREATE OR REPLACE MACRO _pot_leading_ids(names) AS
_pot_concat([_pot_id(__name) || ', ' FOR __name IN names], '');

-- One name, a list of names or NULL, as a list.
CREATE OR REPLACE MACRO _pot_names(names) AS
CASE WHEN names IS NULL THEN []::VARCHAR[]
     WHEN typeof(names) LIKE '%]' THEN names::VARCHAR[]
     ELSE [names::VARCHAR] END;


---- Types. typeof is a constant, so the planner drops the branches for other types. ---------------

CREATE OR REPLACE MACRO _pot_is_float(x) AS typeof(x) IN ('FLOAT', 'DOUBLE');

-- Types of one family can be compared without loss.
CREATE OR REPLACE MACRO _pot_family(type_name) AS
CASE WHEN regexp_matches(type_name, '^([A-Z]*INT(EGER)?|DOUBLE|DECIMAL.*\))$') THEN 'number'
     WHEN regexp_matches(type_name, '^(VARCHAR|ENUM.*\))$') THEN 'text'
     ELSE type_name END;

-- A CASE on the type of x whose branches keep their own types. Without the cast, DuckDB 1.4
-- wants the key to be a constant already when the macro is created.
CREATE OR REPLACE MACRO _pot_by_type(x, type_names, if_listed, otherwise) AS
struct_extract({yes: if_listed, no: otherwise},
  CASE WHEN list_contains(type_names, typeof(cast_to_type(NULL, x))) THEN 'yes' ELSE 'no' END);

-- A NULL of the type that x has as a weight. A source without weights has a BIT in their place.
CREATE OR REPLACE MACRO _pot_weight_type(x) AS
_pot_by_type(x, ['TINYINT', 'SMALLINT', 'INTEGER', 'BIGINT', 'HUGEINT', 'UTINYINT', 'USMALLINT',
                 'UINTEGER', 'UBIGINT', 'UHUGEINT', 'BIT'], NULL::BIGINT, NULL::DOUBLE);

-- Makes 0.30000000000000004 the level 0.3: keeps 12 digits, and 6 decimals of a large number.
CREATE OR REPLACE MACRO _pot_snap(x) AS
printf(CASE WHEN abs(x) < 1e6 THEN '%.12g' ELSE '%.6f' END, x);


---- Checked values. -------------------------------------------------------------------------------

CREATE OR REPLACE MACRO _pot_show(x) AS coalesce('''' || x::VARCHAR || '''', 'a missing value');

-- NaN and infinity pass here and are caught in the sum, which Parquet statistics can't hide.
CREATE OR REPLACE MACRO _pot_weight(x, place) AS
CASE WHEN typeof(x) = 'BIT' THEN 1
     WHEN typeof(x) <> 'BOOLEAN' AND TRY_CAST(x AS DOUBLE) >= 0
     THEN cast_to_type(x, _pot_weight_type(x))
     ELSE error(place || ' has ' || _pot_show(x) || ' as a weight. '
                || 'Weights must be finite numbers and not negative.') END;

CREATE OR REPLACE MACRO _pot_total(total, place) AS
CASE WHEN total IS NULL THEN 0
     WHEN typeof(total) = 'HUGEINT' AND total > 9223372036854775807
     THEN error(place || ' overflows a 64-bit count. Cast the weights to DOUBLE.')
     WHEN typeof(total) = 'DOUBLE' AND NOT isfinite(total::DOUBLE)
     THEN error(place || ' sums to ' || total || '. Weights must be finite numbers.')
     ELSE cast_to_type(total, _pot_weight_type(total)) END;

CREATE OR REPLACE MACRO _pot_mass(total, place) AS
CASE WHEN total > 0 THEN _pot_total(total, place)
     ELSE error(format('The result is undefined: {} has zero mass.', place)) END;

CREATE OR REPLACE MACRO _pot_number(x, name) AS
CASE WHEN isfinite(TRY_CAST(x AS DOUBLE)) THEN TRY_CAST(x AS DOUBLE)
     ELSE error(format('{} must be a finite number, but has {}.', name, _pot_show(x))) END;

CREATE OR REPLACE MACRO _pot_whole(x, name, minimum) AS
CASE WHEN _pot_number(x, name) >= minimum AND TRY_CAST(x AS DOUBLE) % 1 = 0
     THEN TRY_CAST(x AS DOUBLE)::BIGINT
     ELSE error(format('{} must be a whole number of at least {}, not {}.',
                       name, minimum, _pot_show(x))) END;

CREATE OR REPLACE MACRO _pot_probability(x, name) AS
CASE WHEN TRY_CAST(x AS DOUBLE) BETWEEN 0 AND 1 THEN TRY_CAST(x AS DOUBLE)
     ELSE error(format('{} must be between 0 and 1, but has {}.', name, _pot_show(x))) END;

CREATE OR REPLACE MACRO _pot_dense_size(cells) AS
CASE WHEN cells <= coalesce(getvariable('pot_max_cells')::DOUBLE, 1e8) THEN cells::BIGINT
     ELSE error(format('The result would have {:.0f} cells. Project to fewer variables, or raise '
                       || 'the limit with SET VARIABLE pot_max_cells.', cells::DOUBLE)) END;

-- The logarithm of zero is NULL, which sums and max pass over.
CREATE OR REPLACE MACRO _pot_log(x) AS CASE WHEN x > 0 THEN ln(x::DOUBLE) END;

CREATE OR REPLACE MACRO _pot_cell(variables) AS
regexp_replace(variables::VARCHAR, ', ''__pot_k'': 1|''__pot_k'': 1(, )?', '');


---- Choosing columns. In COLUMNS(...), a * argument is the list of the column names. --------------

-- COLUMNS can't call error(), but it quotes the name of a column that it doesn't find. That gives
-- a message before anything is scanned, also for an empty table.
CREATE OR REPLACE MACRO _pot_refuse(name, reason) AS [format('{0}" {1} "{0}', name, reason)];

CREATE OR REPLACE MACRO _pot_refuse_unknown(name, names) AS
_pot_refuse(name, 'is unknown. The source has: ' || array_to_string(names, ', ')
  || '. The nearest is ' || list_max([
       {score: jaro_winkler_similarity(lower(__near), lower(name)), near: __near} FOR __near IN names
     ]).near || '.');

-- The variables and __pot_k, once every wanted column is found. The last two names are our own.
CREATE OR REPLACE MACRO _pot_variable_columns(names, wanted, any_case) AS coalesce(
  [_pot_refuse_unknown(__wanted, names[:-3]) FOR __wanted IN wanted
   IF len([__known FOR __known IN names
           IF __known = __wanted OR any_case AND lower(__known) = lower(__wanted)]) = 0][1],
  [__column FOR __column IN names[:-2] IF lower(__column) <> 'pval']);

CREATE OR REPLACE MACRO _pot_weight_column(names, weight) AS
[__column FOR __column IN names IF lower(__column) IN (lower(weight), '__pot_once')][:1];

CREATE OR REPLACE MACRO _pot_named_columns(names, unnamed) AS
CASE WHEN regexp_matches(_pot_ids(names), unnamed)
     THEN _pot_refuse(regexp_extract(_pot_ids(names), unnamed, 1),
                      'has no name in the first line of the file. Pick columns with pot_count.')
     ELSE names END;

CREATE OR REPLACE MACRO _pot_csv_columns(names, separator) AS
CASE WHEN regexp_matches(names[1], '[;\t]') OR len(names) = 1 AND regexp_matches(names[1], '[,|]')
     THEN _pot_refuse(names[1], format(
       'looks like a header that isn''t separated by {}. Read the file in a CTE with '
       || 'read_csv(path, delim = ..., all_varchar = true).',
       CASE separator WHEN ',' THEN 'commas' ELSE 'tabs' END))
     ELSE names END;

CREATE OR REPLACE MACRO _pot_columns_up_to(names, name) AS names[:list_position(names, name)];

CREATE OR REPLACE MACRO _pot_columns_after(names, name) AS
list_append(names[list_position(names, name) + 1:], '__pot_k');


---- Sources. --------------------------------------------------------------------------------------

CREATE OR REPLACE MACRO _pot_extension(src) AS
lower(regexp_extract(src, '(?i)\.(csv|tsv|parquet|json|jsonl|ndjson)(\.gz|\.zst)?(\?.*)?"?$', 1));

CREATE OR REPLACE MACRO _pot_is_csv(src) AS _pot_extension(src) IN ('csv', 'tsv');

-- Brackets are literal. Folders named key=value are variables only if a wildcard ranges over folders.
CREATE OR REPLACE MACRO _pot_sql_files(src) AS
format('{}, union_by_name = {}, hive_types_autocast = false{}',
       _pot_literal(replace(trim(src, '"'), '[', '[[]')),
       regexp_matches(src, '[*?]'),
       CASE WHEN regexp_matches(src, '\*.*[/\\]') THEN '' ELSE ', hive_partitioning = false' END);

-- Skips empty rows and repeats of the header, and refuses totals and units. The tests on the first
-- cell spare most rows the rest.
CREATE OR REPLACE MACRO _pot_is_record(first_cell, first_name, cells, record) AS
CASE WHEN first_cell >= '!' AND first_cell <> first_name
          AND NOT contains(first_cell, 'otal') AND NOT contains(first_cell, 'OTAL')
     THEN true
     WHEN len(cells) > 1 AND first_cell = first_name THEN cells <> json_keys(to_json(record))
     WHEN regexp_matches(first_cell, '(?i)^ *(grand |sub-?)?totals?:? *$')
     THEN error(format('The file has a row that starts with {}, which would be counted twice. '
                       || 'Remove it, or read the file in a CTE with read_csv(path, all_varchar = '
                       || 'true).', _pot_show(first_cell)))
     WHEN first_cell IS NULL
          AND regexp_full_match(_pot_concat(cells, ''), '( *([-%$€£¥#]|\[[^],]+\]|\([^),]+\)) *)+')
     THEN error(format('The file has what looks like a row of units: {}. Remove it, or read the '
                       || 'file in a CTE with read_csv(path, all_varchar = true).', cells::VARCHAR))
     ELSE trim(_pot_concat(cells, '')) <> '' END;

-- Accents are composed, however they were typed. nfc_normalize would stop at a NUL.
CREATE OR REPLACE MACRO _pot_trim(cell) AS
CASE WHEN strlen(cell) > length(cell) AND NOT contains(cell, chr(0)) THEN nfc_normalize(trim(cell))
     WHEN prefix(cell, ' ') OR suffix(cell, ' ') THEN nullif(trim(cell), '') ELSE cell END;

-- Nothing is left to the sniffer, which drops rows and merges labels. Every column is text.
CREATE OR REPLACE MACRO _pot_sql_csv(files, extension) AS format($$(
  SELECT _pot_trim(COLUMNS(_pot_csv_columns(*, {1})))
  FROM read_csv({0}, delim = {1}, header = true, skip = 0, all_varchar = true, quote = '"',
                escape = '"', comment = '', strict_mode = true, null_padding = false)
  WHERE _pot_is_record(#1, alias(#1), [*COLUMNS(*)], struct_pack(*COLUMNS(*))))
$$, files, CASE extension WHEN 'tsv' THEN '''\t''' ELSE ''',''' END);

-- A name as in SQL: dots separate its parts, unless they are inside double quotes.
CREATE OR REPLACE MACRO _pot_sql_table(src) AS
CASE WHEN regexp_full_match(src, '(("([^"]|"")+"|[^".]+)\.){0,2}("([^"]|"")+"|[^".]+)')
     THEN _pot_concat([CASE WHEN __part LIKE '"%' THEN __part ELSE _pot_id(__part) END
                       FOR __part IN regexp_extract_all(src, '"([^"]|"")+"|[^".]+')], '.')
     ELSE _pot_id(src) END;

-- The list of one item names the extension and the options, so that they are expanded only once.
CREATE OR REPLACE MACRO _pot_sql_source(src) AS
CASE WHEN coalesce(src, '') = ''
     THEN error('A source is the name of a table, view or CTE, or a file path, in single quotes.')
     ELSE [CASE WHEN __file[1] = '' THEN _pot_sql_table(src)
                WHEN __file[1] = 'parquet' THEN 'read_parquet(' || __file[2] || ')'
                WHEN __file[1] IN ('csv', 'tsv') THEN _pot_sql_csv(__file[2], __file[1])
                ELSE 'read_json(' || __file[2] || ', sample_size = -1)' END
           FOR __file IN [[_pot_extension(src), _pot_sql_files(src)]]][1] END;


---- Evidence. -------------------------------------------------------------------------------------

-- Whether a label lost nothing when it was cast to a variable's type.
CREATE OR REPLACE MACRO _pot_is_faithful(label, value) AS
CASE WHEN _pot_family(typeof(value)) = 'text' THEN true
     WHEN _pot_is_float(value) THEN value IS NOT NULL
     WHEN _pot_family(typeof(value)) = 'number'
     THEN TRY_CAST(value AS DOUBLE) = TRY_CAST(label AS DOUBLE)
     WHEN typeof(value) = 'BOOLEAN' THEN lower(label) IN ('true', 'false')
     WHEN typeof(value) = 'DATE' THEN TRY_CAST(value AS TIMESTAMP) = TRY_CAST(label AS TIMESTAMP)
     ELSE value IS NOT NULL END;

CREATE OR REPLACE MACRO _pot_nudge(label, direction) AS
(label::DOUBLE + direction * least(abs(label::DOUBLE) * 1e-12, 1e-9))::VARCHAR;

-- Folds to one plain comparison, which reaches the scan. `kind` is the label's type in JSON.
CREATE OR REPLACE MACRO _pot_matches(x, name, label, kind) AS
CASE WHEN _pot_is_faithful(label, try(cast_to_type(label, x))) IS NOT TRUE
     THEN error(format('The evidence {} is not a value of "{}", which is {}.',
                       _pot_show(label), name, typeof(x)))
     WHEN _pot_is_float(x)
     THEN x BETWEEN cast_to_type(_pot_nudge(label, -1), x) AND cast_to_type(_pot_nudge(label, 1), x)
     WHEN kind = 'VARCHAR' OR _pot_family(typeof(x)) <> 'text' THEN x = try(cast_to_type(label, x))
     WHEN kind = 'BOOLEAN' THEN lower(x::VARCHAR) = label
     WHEN x::VARCHAR = label THEN true
     WHEN TRY_CAST(x AS DOUBLE) = label::DOUBLE
     THEN error(format('"{}" is text, and the number {} may mean its label {}. Put the label in '
                       || 'single quotes.', name, label, _pot_show(x)))
     ELSE false END;

CREATE OR REPLACE MACRO _pot_json(evidence) AS coalesce(to_json(evidence)::VARCHAR, '{}');

CREATE OR REPLACE MACRO _pot_evidence_names(evidence) AS
CASE WHEN json_type(_pot_json(evidence)) = 'OBJECT' THEN json_keys(_pot_json(evidence))
     ELSE error('Evidence is a struct of variables and values, such as {A: 0, B: [1, 2]}.') END;

CREATE OR REPLACE MACRO _pot_evidence_values(evidence) AS
json_extract(_pot_json(evidence), '$.*');

CREATE OR REPLACE MACRO _pot_sql_is_one_of(name, labels) AS
'(false' || _pot_concat([
  CASE WHEN coalesce(json_type(__label), 'NULL') = 'NULL' THEN format(' OR {} IS NULL', _pot_id(name))
       ELSE format(' OR _pot_matches({}, {}, {}::VARCHAR, {})', _pot_id(name), _pot_literal(name),
                   _pot_literal(json_extract_string(__label, '$')), _pot_literal(json_type(__label)))
  END FOR __label IN labels], '') || ')';

CREATE OR REPLACE MACRO _pot_sql_condition(evidence) AS
'true' || _pot_concat([
  ' AND ' || _pot_sql_is_one_of(__pair[1], CASE WHEN json_type(__pair[2]) = 'ARRAY'
                                               THEN json_extract(__pair[2], '$[*]')
                                               ELSE [__pair[2]] END)
  FOR __pair IN list_zip(_pot_evidence_names(evidence), _pot_evidence_values(evidence))], '');


---- Statements on one table. ----------------------------------------------------------------------

CREATE OR REPLACE MACRO _pot_place(src, weight) AS
_pot_literal(format('Column "{}" of ''{}''', coalesce(weight::VARCHAR, 'pval'), src));

-- Every variable, __pot_k and an unchecked __pot_weight, which is a BIT if rows count once.
CREATE OR REPLACE MACRO _pot_sql_columns(src, wanted, weight) AS format($$
  SELECT COLUMNS(_pot_variable_columns(*, [{1}], {2})),
         COLUMNS(_pot_weight_column(*, {3})) AS __pot_weight
  FROM (SELECT *, 1::TINYINT AS __pot_k, NULL::BIT AS __pot_once FROM {0})
$$, _pot_sql_source(src),
    _pot_concat([CASE WHEN lower(__name) <> 'pval' THEN _pot_literal(__name) || ', '
                      ELSE error('Neither pval nor NULL is a variable.') END FOR __name IN wanted], '')
      || _pot_literal(coalesce(weight, '__pot_once')),
    coalesce(_pot_is_csv(src), false), _pot_literal(coalesce(weight, 'pval')));

-- Every variable, __pot_k and a checked pval.
CREATE OR REPLACE MACRO _pot_sql_rows(src, wanted) AS
format('SELECT * EXCLUDE (__pot_weight), _pot_weight(__pot_weight, {1}) AS pval FROM ({0})',
       _pot_sql_columns(src, wanted, NULL::VARCHAR), _pot_place(src, NULL));

-- The same for a macro that keeps every variable, and so can't pass over a column with no header.
CREATE OR REPLACE MACRO _pot_sql_whole_rows(src, wanted) AS
format('SELECT {1} FROM ({0})', _pot_sql_rows(src, wanted),
       CASE WHEN _pot_is_csv(src) THEN $$COLUMNS(_pot_named_columns(*, '"(column\d+)"'))$$
            ELSE '*' END);

-- Sums duplicates over every column of a statement.
CREATE OR REPLACE MACRO _pot_sql_sum(statement, place) AS
format('SELECT * EXCLUDE (pval), _pot_total(sum(pval), {1}) AS pval FROM ({0}) GROUP BY ALL',
       statement, place);

CREATE OR REPLACE MACRO _pot_sql_cells(src, wanted) AS
_pot_sql_sum(_pot_sql_whole_rows(src, wanted), _pot_place(src, NULL));

-- The aliases spell each name as it was asked for, whatever the case of a CSV header.
CREATE OR REPLACE MACRO _pot_select_list(names) AS
CASE WHEN list_unique([lower(__name) FOR __name IN names]) < list_count(names)
     THEN error('Name each variable once.')
     ELSE _pot_concat([format('{0} AS {0}, ', _pot_id(__name)) FOR __name IN names], '') END;

-- `tested` names the variables that the SQL `condition` reads.
CREATE OR REPLACE MACRO _pot_sql_project(src, names, weight := NULL::VARCHAR, condition := 'true',
                                         tested := []::VARCHAR[]) AS format($$
  SELECT {1}_pot_total(pval, {2}) AS pval
  FROM (SELECT {1}CASE typeof(any_value(__pot_weight)) WHEN 'BIT' THEN count(*)
                       ELSE sum(_pot_weight(__pot_weight, {2})) END AS pval
        FROM ({0}) WHERE {3} GROUP BY ALL)
$$, _pot_sql_columns(src, names || tested, weight), _pot_select_list(names),
    _pot_place(src, weight), condition);

CREATE OR REPLACE MACRO _pot_sql_result(statement) AS
format('SELECT * EXCLUDE (__pot_k, pval), pval FROM ({})', statement);

CREATE OR REPLACE MACRO _pot_sql_group_total(names) AS
format('sum(pval::DOUBLE) OVER ({})',
       CASE WHEN len(names) > 0 THEN 'PARTITION BY ' || _pot_ids(names) ELSE '' END);

-- Materialised because a window above a GROUP BY scans the source twice. The branch of the union
-- adds no row: it checks the mass when there are no cells.
CREATE OR REPLACE MACRO _pot_sql_normalize(cells, given, place, needs_mass := false) AS format($$
  WITH __pot_cells AS MATERIALIZED ({0}),
       __pot_mass AS (SELECT _pot_mass(sum(pval::DOUBLE), {1}) AS mass FROM __pot_cells)
  SELECT * REPLACE ({2} AS pval) FROM __pot_cells
  UNION ALL BY NAME SELECT mass AS pval FROM __pot_mass WHERE {3} AND mass = 0
$$, cells, _pot_literal(place),
    CASE WHEN len(given) = 0 THEN 'pval / (FROM __pot_mass)'
         ELSE format('CASE WHEN pval = 0 THEN 0 ELSE pval / _pot_total({}, {}) END',
                     _pot_sql_group_total(given), _pot_literal(place)) END,
    needs_mass OR len(given) = 0);

CREATE OR REPLACE MACRO _pot_sql_joint(src, names) AS
_pot_sql_normalize(_pot_sql_project(src, names), []::VARCHAR[], _pot_show(src));

-- Normalises cells whose pval is a logarithm, so that tiny likelihoods don't underflow.
CREATE OR REPLACE MACRO _pot_sql_posterior(logs) AS _pot_sql_normalize(format($$
  WITH __pot_logs AS MATERIALIZED ({0})
  SELECT * REPLACE (coalesce(exp(pval - (SELECT max(pval) FROM __pot_logs)), 0) AS pval)
  FROM __pot_logs
$$, _pot_sql_result(logs)), []::VARCHAR[], 'the prior times the likelihood');

-- The values seen in a column, and for an ENUM those declared too.
CREATE OR REPLACE MACRO _pot_levels(seen) AS
CASE WHEN prefix(typeof(seen[1]), 'ENUM')
     THEN cast_to_type(enum_range(_pot_by_type(
            seen[1], [regexp_extract(typeof(seen[1]), '(?s)^ENUM.*')],
            seen[1], NULL::ENUM('none'))), seen)
          || coalesce([__level FOR __level IN seen IF __level IS NULL], [])
     ELSE coalesce(seen, []) END;

CREATE OR REPLACE MACRO _pot_level(axis, row_number) AS
axis.levels[row_number // axis.stride % len(axis.levels) + 1];

-- Every combination of the levels of a statement's columns, found by reading a row number as one
-- digit for each column. `copies` is SQL for the number of rows that each combination will become.
CREATE OR REPLACE MACRO _pot_sql_combinations(statement, copies) AS format($$
  WITH __pot_levels AS MATERIALIZED (
         SELECT * REPLACE ([1::TINYINT] AS __pot_k)
         FROM (SELECT _pot_levels(COLUMNS(*)) FROM (SELECT list(DISTINCT COLUMNS(*)) FROM ({0})))),
       __pot_shape AS MATERIALIZED (
         FROM (SELECT [*COLUMNS(*)] AS __pot_names FROM (SELECT alias(COLUMNS(*)) FROM __pot_levels)),
              (SELECT [1, *COLUMNS(*)] AS __pot_sizes FROM (SELECT len(COLUMNS(*)) FROM __pot_levels)))
  SELECT _pot_level(COLUMNS(* EXCLUDE (__pot_row)), __pot_row)
  FROM (SELECT struct_pack(
          levels := COLUMNS(__pot_levels.*),
          stride := TRY_CAST(list_product(
            __pot_sizes[:list_position(__pot_names, alias(COLUMNS(__pot_levels.*)))]) AS BIGINT))
        FROM __pot_levels, __pot_shape),
       (SELECT unnest(range(CASE WHEN size <= 1 OR _pot_dense_size(size * greatest({1}, 1)) > 0
                                 THEN size::BIGINT END)) AS __pot_row
        FROM (SELECT list_product(__pot_sizes) AS size FROM __pot_shape))
$$, statement, copies);


---- Statements on two tables. ---------------------------------------------------------------------

CREATE OR REPLACE MACRO _pot_can_meet(name, type_name, other_name, other_type) AS
CASE WHEN name <> other_name
     THEN error(format('The variables "{}" and "{}" differ only by case. Rename one of them.',
                       name, other_name))
     WHEN _pot_family(type_name) <> _pot_family(other_type)
     THEN error(format('"{}" is {} on one side and {} on the other. Cast one of them in a CTE.',
                       name, type_name, other_type))
     ELSE true END;

-- A likelihood on other variables would change nothing. Both lists have __pot_k.
CREATE OR REPLACE MACRO _pot_some_shared(shared, own) AS
CASE WHEN len(shared) > 1 OR own[1] = '__pot_k' THEN shared
     ELSE error(format('The likelihood''s "{}" is unknown. The source has none of its variables.',
                       own[1])) END;

CREATE OR REPLACE MACRO _pot_key(x, is_shared, keep_unshared) AS
CASE WHEN _pot_is_float(x) AND is_shared THEN cast_to_type(_pot_snap(TRY_CAST(x AS DOUBLE)), x)
     WHEN keep_unshared OR is_shared THEN x END;

-- Without `keep_unshared`, the side's own variables become NULL, so that grouping sums them out.
CREATE OR REPLACE MACRO _pot_sql_side(side, keep_unshared) AS format($$
  SELECT _pot_key(COLUMNS({0}.* EXCLUDE (pval)),
                  list_contains(__pot_names, alias(COLUMNS({0}.* EXCLUDE (pval)))), {1}), pval
  FROM {0}, __pot_shared
$$, side, keep_unshared);

-- A WITH clause for two sources whose shared variables are checked to agree. It defines their rows,
-- __pot_keyed_a and __pot_keyed_b, and the same with duplicates summed, __pot_a and __pot_b.
CREATE OR REPLACE MACRO _pot_sql_pair(a, b, keep_all_of_b := true) AS format($$
  WITH __pot_rows_a AS NOT MATERIALIZED ({0}),
       __pot_rows_b AS NOT MATERIALIZED ({1}),
       __pot_shared AS MATERIALIZED (
         SELECT {6} AS __pot_names
         FROM (DESCRIBE __pot_rows_a) a
         JOIN (DESCRIBE __pot_rows_b) b ON lower(a.column_name) = lower(b.column_name)
         WHERE CASE WHEN lower(a.column_name) = lower(b.column_name) AND a.column_name <> 'pval'
                    THEN _pot_can_meet(a.column_name, a.column_type, b.column_name, b.column_type)
               END),
       __pot_keyed_a AS ({2}),
       __pot_keyed_b AS ({3}),
       __pot_a AS ({4}),
       __pot_b AS ({5})
$$, _pot_sql_whole_rows(a, []::VARCHAR[]), _pot_sql_whole_rows(b, []::VARCHAR[]),
    _pot_sql_side('__pot_rows_a', true), _pot_sql_side('__pot_rows_b', keep_all_of_b),
    _pot_sql_sum('FROM __pot_keyed_a', _pot_place(a, NULL)),
    _pot_sql_sum('FROM __pot_keyed_b', _pot_place(b, NULL)),
    CASE WHEN keep_all_of_b THEN 'list(a.column_name)'
         ELSE '_pot_some_shared(list(a.column_name), (SELECT list(column_name) FROM (DESCRIBE __pot_rows_b)))'
    END);

-- Joins on the shared variables and computes pval from __pot_x and __pot_y. A natural join drops
-- NULL keys, so each variable is put in a struct, inside which NULL equals NULL.
CREATE OR REPLACE MACRO _pot_sql_join(cells, join_type, pval) AS format($$
  SELECT * EXCLUDE (__pot_x, __pot_y), {2} AS pval
  FROM (
    SELECT struct_extract(COLUMNS(* EXCLUDE (__pot_x, __pot_y)), 'level'), __pot_x, __pot_y
    FROM (SELECT struct_pack(level := COLUMNS(* EXCLUDE (pval))), pval::DOUBLE AS __pot_x FROM {0})
    NATURAL {1} JOIN
         (SELECT struct_pack(level := COLUMNS(* EXCLUDE (pval))), pval::DOUBLE AS __pot_y
          FROM __pot_b))
$$, cells, join_type, pval);

-- Repeats each cell of one side for every combination of the variables that only the other has.
CREATE OR REPLACE MACRO _pot_sql_broadcast(side, other, join_type) AS
format('(FROM {} NATURAL {} JOIN ({}))', side, join_type, _pot_sql_combinations(
  format($$SELECT COLUMNS(_pot_columns_after(*, 'pval'))
           FROM ((FROM {} LIMIT 0) UNION ALL BY NAME FROM {})$$, side, other),
  format('(SELECT count(*) FROM {})', side)));

CREATE OR REPLACE MACRO _pot_sql_both(operator) AS
format('FROM {} UNION ALL BY NAME SELECT * REPLACE ({}pval AS pval) FROM {}',
       _pot_sql_broadcast('__pot_keyed_a', '__pot_keyed_b', 'INNER'), operator,
       _pot_sql_broadcast('__pot_keyed_b', '__pot_keyed_a', 'INNER'));

CREATE OR REPLACE MACRO _pot_in_range(x, y, result) AS
CASE WHEN result BETWEEN 2.3e-308 AND 1.79e308 OR x = 0 OR y = 0 THEN result
     ELSE error(format('The weights {} and {} give a result beyond the range of a DOUBLE. '
                       || 'pot_assimilate multiplies and normalises at any scale.', x, y)) END;

CREATE OR REPLACE MACRO _pot_quotient(x, y, variables) AS
CASE WHEN x = 0 THEN CASE WHEN y IS NOT NULL THEN 0 END
     WHEN y > 0 THEN _pot_in_range(x, y, x / y)
     ELSE error(format('The result is undefined: {} is divided by {} at {}.', x,
                       CASE WHEN y = 0 THEN 'zero' ELSE 'an absent row' END,
                       _pot_cell(variables))) END;

-- A shortfall that is only the rounding of doubles is zero.
CREATE OR REPLACE MACRO _pot_difference(difference, size, variables) AS
CASE WHEN difference >= 0 THEN _pot_total(difference, 'A cell')
     WHEN _pot_is_float(difference) AND difference >= -1e-12 * _pot_total(size, 'A cell') THEN 0
     ELSE error(format('The result is undefined: the difference is {} at {}.',
                       difference::VARCHAR, _pot_cell(variables))) END;


---- The algebra. ----------------------------------------------------------------------------------

CREATE OR REPLACE MACRO pot_count(src, vars, weight := NULL) AS TABLE
FROM query(_pot_sql_project(src, _pot_names(vars), weight := weight::VARCHAR));
COMMENT ON MACRO TABLE pot_count IS
'Counts by vars. A row counts as its weight column, else as its pval, else once.';

CREATE OR REPLACE MACRO pot_project(src, vars) AS TABLE
FROM query(_pot_sql_project(src, _pot_names(vars)));
COMMENT ON MACRO TABLE pot_project IS 'Sums out every variable but vars. [] gives the total.';

CREATE OR REPLACE MACRO pot_max(src, vars) AS TABLE
FROM query(format('SELECT {1}coalesce(max(pval), 0) AS pval FROM ({0}) GROUP BY ALL',
                  _pot_sql_cells(src, _pot_names(vars)), _pot_select_list(_pot_names(vars))));
COMMENT ON MACRO TABLE pot_max IS 'The largest pval for each combination of vars.';

CREATE OR REPLACE MACRO pot_slice(src, evidence) AS TABLE
FROM query(_pot_sql_result(_pot_sql_sum(
  format('SELECT * EXCLUDE ({1}pval), pval FROM ({0}) WHERE {2}',
         _pot_sql_whole_rows(src, _pot_evidence_names(evidence)),
         _pot_leading_ids(list_filter(_pot_evidence_names(evidence), lambda __fixed, __i:
           json_type(_pot_evidence_values(evidence)[__i]) IS DISTINCT FROM 'ARRAY')),
         _pot_sql_condition(evidence)),
  _pot_place(src, NULL))));
COMMENT ON MACRO TABLE pot_slice IS
'Keeps the cells that agree with evidence. {A: 0} drops the variable A; {A: [0, 1]} keeps it.';

CREATE OR REPLACE MACRO pot_product(a, b) AS TABLE
FROM query(_pot_sql_pair(a, b) || _pot_sql_result(
  _pot_sql_join('__pot_a', 'INNER', '_pot_in_range(__pot_x, __pot_y, __pot_x * __pot_y)')));
COMMENT ON MACRO TABLE pot_product IS 'Multiplies cell by cell, aligned on the shared variables.';

CREATE OR REPLACE MACRO pot_divide(a, b) AS TABLE
FROM query(_pot_sql_pair(a, b) || _pot_sql_result(_pot_sql_join(
  _pot_sql_broadcast('__pot_a', '__pot_b', 'LEFT'), 'LEFT',
  '_pot_quotient(__pot_x, __pot_y, struct_pack(*COLUMNS(* EXCLUDE (__pot_x, __pot_y))))')
  || 'WHERE __pot_x > 0 OR __pot_y IS NOT NULL'));
COMMENT ON MACRO TABLE pot_divide IS
'Divides cell by cell. 0/0 is 0; anything else over zero or an absent row is an error.';

CREATE OR REPLACE MACRO pot_add(a, b) AS TABLE
FROM query(_pot_sql_pair(a, b) || _pot_sql_result(_pot_sql_sum(_pot_sql_both('+'), '''A cell''')));
COMMENT ON MACRO TABLE pot_add IS
'Adds cell by cell. A variable that one side lacks ranges over the levels of the other side.';

CREATE OR REPLACE MACRO pot_subtract(a, b) AS TABLE
FROM query(_pot_sql_pair(a, b) || _pot_sql_result(format($$
  SELECT * EXCLUDE (pval, __pot_size),
         _pot_difference(pval, __pot_size, struct_pack(*COLUMNS(* EXCLUDE (pval, __pot_size)))) AS pval
  FROM (SELECT * EXCLUDE (pval), sum(pval) AS pval, sum(abs(pval)) AS __pot_size
        FROM ({}) GROUP BY ALL)
$$, _pot_sql_both('-'))));
COMMENT ON MACRO TABLE pot_subtract IS 'Subtracts as pot_add adds. A negative cell is an error.';

CREATE OR REPLACE MACRO pot_smooth(src, k := 1) AS TABLE
FROM query(format('WITH __pot_rows AS MATERIALIZED ({}) ', _pot_sql_whole_rows(src, []::VARCHAR[]))
  || _pot_sql_result(_pot_sql_sum(format(
       'FROM __pot_rows UNION ALL BY NAME SELECT *, {1}::{2} AS pval FROM ({0})',
       _pot_sql_combinations('SELECT * EXCLUDE (pval) FROM __pot_rows', '1'),
       _pot_literal(_pot_weight(k, 'The argument k')), typeof(_pot_weight_type(k))), '''A cell''')));
COMMENT ON MACRO TABLE pot_smooth IS 'Adds k to every combination of levels, absent ones too.';

CREATE OR REPLACE MACRO pot_normalize(src, given := []) AS TABLE
FROM query(_pot_sql_normalize(
  _pot_sql_result(_pot_sql_cells(src, _pot_names(given))), _pot_names(given), _pot_show(src)));
COMMENT ON MACRO TABLE pot_normalize IS 'Rescales pval to sum to 1 for each combination of given.';

CREATE OR REPLACE MACRO pot_prob(src, vars, given := [], weight := NULL, evidence := NULL) AS TABLE
FROM query(_pot_sql_normalize(
  _pot_sql_project(src, _pot_names(given) || _pot_names(vars), weight := weight::VARCHAR,
                   condition := _pot_sql_condition(evidence), tested := _pot_evidence_names(evidence)),
  _pot_names(given), _pot_show(src) || coalesce(' with the evidence ' || evidence::VARCHAR, ''),
  needs_mass := evidence IS NOT NULL));
COMMENT ON MACRO TABLE pot_prob IS 'P(vars | given, evidence), in one scan of the source.';


---- Bayesian updating. ----------------------------------------------------------------------------

CREATE OR REPLACE MACRO pot_assimilate(prior, likelihood) AS TABLE
FROM query(_pot_sql_posterior(format(
  $${} SELECT COLUMNS(_pot_columns_up_to(*, '__pot_k')), pval FROM ({})$$,
  _pot_sql_pair(prior, likelihood, keep_all_of_b := false),
  _pot_sql_join('__pot_a', 'INNER', '_pot_log(__pot_x) + _pot_log(__pot_y)'))));
COMMENT ON MACRO TABLE pot_assimilate IS
'Bayes'' rule: the prior times the likelihood, normalised, on the variables of the prior.';

CREATE OR REPLACE MACRO pot_grid(name, low, high, points) AS TABLE
FROM query(CASE
  WHEN _pot_number(low, 'low') >= _pot_number(high, 'high') THEN error('low must be less than high.')
  WHEN coalesce(lower(name), '') IN ('', 'pval') THEN error('A grid needs a name other than pval.')
  ELSE format($$
    SELECT CASE range WHEN {3} - 1 THEN {2}::DOUBLE
                      ELSE {1}::DOUBLE + ({2}::DOUBLE - {1}::DOUBLE) * range / ({3} - 1) END AS {0},
           1e0 / {3} AS pval
    FROM range({3})
  $$, _pot_id(name), _pot_literal(low), _pot_literal(high),
      _pot_dense_size(_pot_whole(points, 'points', 2))) END);
COMMENT ON MACRO TABLE pot_grid IS
'A flat prior on evenly spaced points from low to high, ends included.';

CREATE OR REPLACE MACRO _pot_log_power(x, exponent) AS
CASE WHEN exponent = 0 THEN 0 ELSE exponent * _pot_log(x) END;

-- The counts stay out of the statement's text, so that they can be subqueries.
CREATE OR REPLACE MACRO pot_binomial_update(prior, param, successes, trials) AS TABLE
WITH __pot_data AS MATERIALIZED (
  SELECT __pot_successes,
         CASE WHEN __pot_successes <= __pot_trials THEN __pot_trials - __pot_successes
              ELSE error(format('There are more successes ({}) than trials ({}).',
                                __pot_successes, __pot_trials)) END AS __pot_failures
  FROM (SELECT _pot_whole(__pot_s, 'successes', 0) AS __pot_successes,
               _pot_whole(__pot_t, 'trials', 0) AS __pot_trials
        FROM (SELECT successes AS __pot_s, trials AS __pot_t)))
FROM query(_pot_sql_posterior(format($$
  SELECT * EXCLUDE (__pot_rate, __pot_successes, __pot_failures) REPLACE (
    _pot_log(pval) + _pot_log_power(__pot_rate, __pot_successes)
                   + _pot_log_power(1 - __pot_rate, __pot_failures) AS pval)
  FROM (SELECT *, _pot_probability({1}, {2}) AS __pot_rate FROM ({0})), __pot_data
$$, _pot_sql_cells(prior, [param]), _pot_id(param), _pot_literal(_pot_id(param)))));
COMMENT ON MACRO TABLE pot_binomial_update IS
'The posterior after so many successes in so many trials, where the variable param is their rate.';


---- Summaries. ------------------------------------------------------------------------------------

CREATE OR REPLACE MACRO pot_top(src, k := 10) AS TABLE
FROM query(format('{} ORDER BY pval DESC, COLUMNS(*) ASC NULLS LAST LIMIT {}',
                  _pot_sql_result(_pot_sql_cells(src, []::VARCHAR[])), _pot_whole(k, 'k', 0)));
COMMENT ON MACRO TABLE pot_top IS 'The k cells with the largest pval, largest first.';

CREATE OR REPLACE MACRO _pot_sql_group_mass(src, given) AS
format('_pot_mass(sum(pval::DOUBLE), {}{})', _pot_literal(_pot_show(src)),
       CASE WHEN len(given) = 0 THEN ''
            ELSE format(' || '' at '' || struct_pack({})::VARCHAR', _pot_ids(given)) END);

-- A value with no weight needn't be a number. NaN and infinity are caught in the sum.
CREATE OR REPLACE MACRO _pot_term(x, name, weight) AS
coalesce(TRY_CAST(x AS DOUBLE), CASE WHEN weight > 0 THEN _pot_number(x, name) END);

CREATE OR REPLACE MACRO pot_mean(src, var, given := []) AS TABLE
FROM query(format($$
  SELECT {1}CASE WHEN {5} > 0
                 THEN _pot_number(sum(pval::DOUBLE * _pot_term({3}, {4}, pval)), {4}) / {5} END AS mean
  FROM ({0}) GROUP BY ({2})
$$, _pot_sql_rows(src, list_append(_pot_names(given), var)),
    _pot_select_list(_pot_names(given)), _pot_ids(_pot_names(given)),
    _pot_id(var), _pot_literal(_pot_id(var)), _pot_sql_group_mass(src, _pot_names(given))));
COMMENT ON MACRO TABLE pot_mean IS
'The mean of var, weighted by pval, for each combination of given.';

-- Text, as a CSV file gives it, is ranked as numbers. Other types keep their own order.
CREATE OR REPLACE MACRO _pot_rank(x, name) AS
_pot_by_type(x, ['VARCHAR'],
             CASE WHEN typeof(x) = 'VARCHAR' THEN _pot_number(x, name) END,
             CASE WHEN x IS NULL THEN error(name || ' has a missing value, with no rank.')
                  ELSE x END);

CREATE OR REPLACE MACRO pot_quantile(src, var, q, given := []) AS TABLE
FROM query(format($$
  WITH __pot_cells AS MATERIALIZED (
    SELECT *, CASE WHEN pval > 0 THEN _pot_rank({3}, {4}) END AS __pot_value FROM ({0}))
  SELECT {1}CASE WHEN {5} > 0
                 THEN min(__pot_value) FILTER (__pot_below >= ({7}::DOUBLE - 1e-12) * __pot_all)
            END AS quantile
  FROM (SELECT *, {6} AS __pot_all,
               sum(pval::DOUBLE) OVER (PARTITION BY {8}true ORDER BY __pot_value ASC) AS __pot_below
        FROM __pot_cells)
  GROUP BY ({2})
$$, _pot_sql_project(src, list_append(_pot_names(given), var)),
    _pot_select_list(_pot_names(given)), _pot_ids(_pot_names(given)),
    _pot_id(var), _pot_literal(_pot_id(var)), _pot_sql_group_mass(src, _pot_names(given)),
    _pot_sql_group_total(_pot_names(given)), _pot_literal(_pot_probability(q, 'q')),
    _pot_leading_ids(_pot_names(given))));
COMMENT ON MACRO TABLE pot_quantile IS
'The least value of var with a share q of the mass at or below it, for each combination of given.';

-- The expected value of the logarithm of a ratio, in bits. The ratio is SQL over the joint pval.
CREATE OR REPLACE MACRO _pot_sql_bits(src, names, ratio, result) AS format($$
  SELECT greatest(sum(pval * __pot_log) / ln(2), 0) AS {2}
  FROM (SELECT pval, {1} AS __pot_log FROM ({0}) WHERE pval > 0)
$$, _pot_sql_joint(src, names), ratio, result);

CREATE OR REPLACE MACRO pot_entropy(src, vars, given := []) AS TABLE
FROM query(_pot_sql_bits(src, _pot_names(given) || _pot_names(vars),
  format('ln({}) - ln(pval)', _pot_sql_group_total(_pot_names(given))), 'entropy'));
COMMENT ON MACRO TABLE pot_entropy IS 'The entropy H(vars | given), in bits.';

CREATE OR REPLACE MACRO pot_mutual_information(src, x, y, given := []) AS TABLE
FROM query(_pot_sql_bits(src, _pot_names(given) || _pot_names(x) || _pot_names(y),
  format('ln(pval / {}) - ln({} / {})',
         _pot_sql_group_total(_pot_names(given) || _pot_names(x)),
         _pot_sql_group_total(_pot_names(given) || _pot_names(y)),
         _pot_sql_group_total(_pot_names(given))), 'mutual_information'));
COMMENT ON MACRO TABLE pot_mutual_information IS 'The mutual information I(x; y | given), in bits.';
