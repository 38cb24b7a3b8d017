"""Answers the queries that are waiting in one pass through the model, which costs little more than one."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from caserec.server.messages import Query
from caserec.serving.tables import Predictor
from caserec.serving.times import instant

Items = list[dict[str, Any]]
_MAX_BATCH = 64
# A pass holds up the event loop. Before each, it gets the turns that it needs to send the last answers and
# to read what has arrived, or a request would wait out a pass at every one of its turns.
_TURNS_BEFORE_PASS = 3


def answer_all(predictor: Predictor, queries: Sequence[Query]) -> list[Items]:
    columns: dict[str, list[Any]] = defaultdict(list)
    for number, query in enumerate(queries):
        rows = query.rows()
        for name, values in (rows | {"user_id": [number] * len(rows["item_id"])}).items():
            columns[name] += values
    now = np.array([instant(query.now) if query.now else predictor.snapshot.time for query in queries])
    lists = predictor.predict(columns, max(query.k for query in queries), now)
    answers: list[Items] = [[] for _ in queries]
    for row in zip(*(column.tolist() for column in lists.values()), strict=True):
        item = dict(zip(lists, row, strict=True))
        answers[item.pop("user_id")].append(item)
    return [
        [] if query.candidates == [] else items[: query.k]
        for query, items in zip(queries, answers, strict=True)
    ]


class Batcher:
    """It never waits for company: queries gather only while the event loop is busy with earlier ones."""

    def __init__(self) -> None:
        self._waiting: dict[int, list[tuple[Query, asyncio.Future[Items]]]] = {}

    async def answer(self, predictor: Predictor, query: Query) -> Items:
        future: asyncio.Future[Items] = asyncio.get_running_loop().create_future()
        # By model, since a swap may come between two queries.
        if id(predictor) not in self._waiting:
            self._flush(predictor, _TURNS_BEFORE_PASS)
        self._waiting.setdefault(id(predictor), []).append((query, future))
        return await future

    def _flush(self, predictor: Predictor, after_turns: int) -> None:
        if after_turns:
            asyncio.get_running_loop().call_soon(self._flush, predictor, after_turns - 1)
            return
        waiting = [entry for entry in self._waiting.pop(id(predictor)) if not entry[1].cancelled()]
        for first in range(0, len(waiting), _MAX_BATCH):
            _settle(predictor, waiting[first : first + _MAX_BATCH])


def _settle(predictor: Predictor, batch: list[tuple[Query, asyncio.Future[Items]]]) -> None:
    try:
        answers = answer_all(predictor, [query for query, _ in batch])
    except Exception as error:
        if len(batch) == 1:
            batch[0][1].set_exception(error)
            return
        for entry in batch:  # one bad query must not fail the others
            _settle(predictor, [entry])
    else:
        for (_, future), items in zip(batch, answers, strict=True):
            future.set_result(items)
