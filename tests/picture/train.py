"""train.py ORDERS MODEL: holds every order in memory, and writes what each customer usually spends."""

import csv
import json
import statistics
import sys
from collections import defaultdict

with open(sys.argv[1]) as file:
    orders = list(csv.DictReader(file, ("order", "customer", "cents", "note")))
spent = defaultdict(list)
for order in orders:
    spent[order["customer"]].append(int(order["cents"]))
del orders
model = {name: [statistics.mean(cents), statistics.pstdev(cents)] for name, cents in spent.items()}
with open(sys.argv[2], "w") as file:
    json.dump(model, file)
