-- Counting, projecting, slicing and conditioning, with the tables of the spyn tutorial.
-- From the root of the repository: duckdb -cmd ".read sql/duckpot.sql" < examples/tutorial.sql

-- A potential is a table whose column pval is the weight. The other columns are its variables.
CREATE OR REPLACE TEMP TABLE ab_counts AS
FROM (VALUES (0, 0, 2), (0, 1, 4), (1, 0, 5), (1, 1, 9)) t(A, B, pval);

.print Counts of A, and the total
FROM pot_project('ab_counts', ['A']) ORDER BY ALL;
FROM pot_project('ab_counts', []);

.print Rows without a pval count once each
WITH points AS (FROM (VALUES (0, 0), (0, 1), (1, 0), (1, 1), (0, 1), (0, 0), (1, 1), (0, 1)) t(A, B))
FROM pot_count('points', ['A', 'B']) ORDER BY ALL;

.print P(A, B)
CREATE OR REPLACE TEMP TABLE ab_probs AS FROM pot_normalize('ab_counts');
FROM ab_probs ORDER BY ALL;

.print P(A = 0, B), then P(B | A = 0)
FROM pot_slice('ab_probs', {A: 0}) ORDER BY ALL;
FROM pot_prob('ab_counts', ['B'], evidence := {A: 0}) ORDER BY ALL;

.print P(A | B) times P(B) is P(A, B) again
WITH a_given_b AS (FROM pot_normalize('ab_probs', given := ['B'])),
     marginal AS (FROM pot_project('ab_probs', ['B']))
FROM pot_product('a_given_b', 'marginal') ORDER BY ALL;

.print A product aligns two tables on the variables that they share
WITH xy AS (FROM (VALUES (0, 0, 2), (0, 1, 3), (1, 0, 5), (1, 1, 7)) t(X, Y, pval)),
     yz AS (FROM (VALUES (0, 0, 10), (1, 1, 100), (1, 2, 1000)) t(Y, Z, pval))
FROM pot_product('xy', 'yz') ORDER BY ALL;

.print With none in common, every row meets every row
WITH x AS (FROM (VALUES (0, 2), (1, 3)) t(X, pval)),
     y AS (FROM (VALUES (0, 10), (1, 100)) t(Y, pval))
FROM pot_divide('x', 'y') ORDER BY ALL;

.print P(B) after evidence that favours A = 1 by 80 to 20
WITH evidence AS (FROM (VALUES (0, 0.2), (1, 0.8)) t(A, pval)),
     posterior AS (FROM pot_assimilate('ab_probs', 'evidence'))
FROM pot_project('posterior', ['B']) ORDER BY ALL;
