"""Recording answers and outcomes at any time, as a server would, without starting one."""

from contextlib import closing
from unittest.mock import patch

from votary.monitoring.monitor import monitor
from votary.records import (
    Database,
    History,
    NewOutcome,
    add_outcomes,
    add_records,
    add_untold_answers,
)
from votary.service.new_records import RecordMaker
from votary.service.query import Query
from votary.service.sent_rows import spell_rows
from votary.support.times import DAY, read_time, show_time

START = read_time("2026-03-02", "The start")


def day(number):
    return START + int(number * DAY)


def at(moment):
    """Stop the clock that records go by."""
    return patch("votary.support.times.now", return_value=int(moment))


class Ledger:
    """One model's records in a database."""

    def __init__(self, address, name="churn"):
        self.address = address
        self.name = name
        self.database = Database(address, create=True)
        self._maker = RecordMaker()

    def close(self):
        self.database.close()

    def answer(self, model, table, ids, moment, **query):
        """Score a table, and return the records that would be spooled, with the prediction."""
        query = Query(**query)
        schema = model.ensemble.schema
        sent = table.drop(schema.target.name, strict=False).to_dicts()
        rows = schema.read_rows(sent)
        rows.sent = lambda: sent
        rows.ids = list(ids)
        spell_rows(rows, schema, 10**9)
        adjusted = model.adjusted(query.combiner, query.weights, query.threshold)
        prediction = adjusted.ensemble.predict(rows.values, query.combiner)
        with at(moment):
            return self._maker.make(
                model, query, [(rows, None, None, None)], prediction
            ), prediction

    def write(self, new):
        add_records(self.database, new.records, new.documents)

    def serve(self, model, table, ids, moment, **query):
        new, prediction = self.answer(model, table, ids, moment, **query)
        self.write(new)
        return prediction

    def shadow(self, model, table, moment):
        """Store a shadow's answer to a table's first row."""
        new, prediction = self.answer(model, table[:1], ["shadowed"], moment)
        answers = self._maker.shadow_answers(model, new.records, prediction)
        add_untold_answers(self.database, answers, [self._maker.origin(model)])

    def label(self, ids, targets, moment, about=None, *, withdraw=False):
        pairs = zip(ids, targets, strict=True)
        outcomes = [NewOutcome(str(id), target, about) for id, target in pairs]
        with at(moment):
            add_outcomes(self.database, self.name, outcomes, withdraw=withdraw)

    def records(self):
        with self.database.reading() as connection:
            return [record for chunk in History(connection, self.name).chunks() for record in chunk]

    def report(self, model, since=None, until=None, by=None):
        window = [moment and show_time(moment) for moment in (since, until)]
        return monitor(self.database, model, *window, by)


def open_ledger(address, name="churn"):
    return closing(Ledger(address, name))
