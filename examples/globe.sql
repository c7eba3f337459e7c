-- Of nine random points on a globe, six are water. What share of the globe is water?
-- From the root of the repository: duckdb -cmd ".read sql/duckpot.sql" < examples/globe.sql

.print The posterior on five points
WITH flat AS (FROM pot_grid('water', 0, 1, 5))
FROM pot_binomial_update('flat', 'water', 6, 9) ORDER BY water;

.print The same in two batches, whose order does not matter
WITH flat AS (FROM pot_grid('water', 0, 1, 5)),
     halfway AS (FROM pot_binomial_update('flat', 'water', 4, 5))
FROM pot_binomial_update('halfway', 'water', 2, 4) ORDER BY water;

CREATE OR REPLACE TEMP TABLE grid AS FROM pot_grid('water', 0, 1, 1001);
CREATE OR REPLACE TEMP TABLE posterior AS FROM pot_binomial_update('grid', 'water', 6, 9);

.print On 1,001 points: the mode, the mean and the middle 90%
FROM pot_top('posterior', 1);
FROM pot_mean('posterior', 'water');
SELECT (FROM pot_quantile('posterior', 'water', 0.05)) AS low,
       (FROM pot_quantile('posterior', 'water', 0.95)) AS high;

.print The mean under a prior that rules out less than half
WITH truncated AS (SELECT water, (water >= 0.5)::INTEGER AS pval FROM grid),
     updated AS (FROM pot_binomial_update('truncated', 'water', 6, 9))
FROM pot_mean('updated', 'water');
