-- A bag holds four marbles, each blue or white. How many are blue?
-- From the root of the repository: duckdb -cmd ".read sql/duckpot.sql" < examples/marbles.sql

-- For each conjecture, the number of ways to draw each colour.
CREATE OR REPLACE TEMP TABLE ways AS
SELECT blue, 'blue' AS draw, blue AS pval FROM range(5) t(blue)
UNION ALL
SELECT blue, 'white', 4 - blue FROM range(5) t(blue);

CREATE OR REPLACE TEMP VIEW drew_blue AS FROM pot_slice('ways', {draw: 'blue'});
CREATE OR REPLACE TEMP VIEW drew_white AS FROM pot_slice('ways', {draw: 'white'});

.print Ways to draw blue, white, blue, putting each marble back
CREATE OR REPLACE TEMP TABLE three_draws AS
WITH two_draws AS (FROM pot_product('drew_blue', 'drew_white'))
FROM pot_product('two_draws', 'drew_blue');
FROM three_draws ORDER BY blue;

.print The plausibility of each conjecture
FROM pot_normalize('three_draws') ORDER BY blue;

.print After one more blue
CREATE OR REPLACE TEMP TABLE posterior AS FROM pot_assimilate('three_draws', 'drew_blue');
FROM posterior ORDER BY blue;

.print Dividing that draw out again
WITH undone AS (FROM pot_divide('posterior', 'drew_blue'))
FROM pot_normalize('undone') ORDER BY blue;
