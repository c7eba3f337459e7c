-- Simpson's paradox in graduate admissions to the six largest departments at Berkeley in 1973.
-- The counts are the UCBAdmissions data of R, from the study by Bickel, Hammel and O'Connell (1975).
-- From the root of the repository: duckdb -cmd ".read sql/duckpot.sql" < examples/berkeley.sql

CREATE OR REPLACE TEMP TABLE admissions AS
UNPIVOT (FROM (VALUES
  ('A', 'male', 512, 313), ('A', 'female', 89, 19),
  ('B', 'male', 353, 207), ('B', 'female', 17, 8),
  ('C', 'male', 120, 205), ('C', 'female', 202, 391),
  ('D', 'male', 138, 279), ('D', 'female', 131, 244),
  ('E', 'male', 53, 138), ('E', 'female', 94, 299),
  ('F', 'male', 22, 351), ('F', 'female', 24, 317)
) t(dept, gender, admit, reject))
ON admit, reject INTO NAME outcome VALUE pval;

.print Overall, men were admitted more often
FROM pot_prob('admissions', ['outcome'], given := ['gender']) WHERE outcome = 'admit' ORDER BY ALL;

.print In four departments of six, women were
CREATE OR REPLACE TEMP VIEW rates AS
FROM pot_prob('admissions', ['outcome'], given := ['dept', 'gender']);
FROM pot_slice('rates', {outcome: 'admit'}) ORDER BY ALL;

.print Had both applied to the departments in the same proportions
WITH shares AS (FROM pot_prob('admissions', ['dept'])),
     weighted AS (FROM pot_product('rates', 'shares'))
FROM pot_project('weighted', ['gender', 'outcome']) WHERE outcome = 'admit' ORDER BY ALL;

.print Bits that gender tells about the outcome, alone and once the department is known
FROM pot_mutual_information('admissions', 'gender', 'outcome');
FROM pot_mutual_information('admissions', 'gender', 'outcome', given := ['dept']);
