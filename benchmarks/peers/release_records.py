"""Train a model and fill a database with release 1.0.0, whose code must be on the path."""

import sys
from contextlib import closing

from monitor import BLOCK, made_up, record

import votary
from votary.records import Database

folder, address, records, columns = sys.argv[1:]
votary.train(made_up(2000, int(columns), 0, "classes"), "y", jobs=1).save("model", folder)
with closing(Database(address, create=True)) as database:
    for first in range(0, int(records), BLOCK):
        record(database, "model", made_up(BLOCK, int(columns), first + 1, "classes"), first)
