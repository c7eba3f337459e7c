"""Simpson's paradox in Berkeley's 1973 admissions. It writes berkeley.png.

The counts are from Bickel, Hammel and O'Connell, Science 187 (1975). Needs duckpot[plot].
"""

from pathlib import Path

import matplotlib.pyplot as plt

import duckpot as dp

applicants = dp.read(Path(__file__).with_name("berkeley.csv"), weight="n")
admitted = {"admit": "admitted"}

print("Share admitted:", applicants.prob("admit", given="gender")[admitted], sep="\n")
print("Men over women:", dp.stats.risk(applicants, admitted, exposure={"gender": "male"}).ratio)

print("\nBoth depend more on the department than on each other:")
for pair in dp.stats.associations(applicants).to_pylist():
    print("  {x} and {y}: {mutual_information:.3f} bits".format(**pair))

adjusted = dp.stats.adjust(applicants, outcome="admit", exposure="gender", over="dept")
print("\nShare admitted, had both applied to the same departments:", adjusted[admitted], sep="\n")
test = dp.stats.independence_test(applicants, "gender", "admit", given="dept")
print(f"Within departments: chi-square {test.statistic:.2f} on {test.dof}, p = {test.pvalue:.4f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
by_dept = applicants.prob("admit", given=["dept", "gender"])[admitted]
by_dept.plot(left, kind="bars", title="Who is admitted").set_xlabel("share admitted")
applicants.prob("dept", given="gender").plot(right, title="Where they apply")
figure.savefig("berkeley.png", dpi=110)
print("Wrote berkeley.png")
