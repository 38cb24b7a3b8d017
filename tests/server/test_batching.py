import asyncio

import pandas as pd

from caserec.errors import CaserecError
from caserec.server import batching
from caserec.server.messages import Query
from tests.server.clients import history_frame, records


def together(predictor, queries):
    async def ask():
        batcher = batching.Batcher()
        return await asyncio.gather(
            *(batcher.answer(predictor, query) for query in queries), return_exceptions=True
        )

    return asyncio.run(ask())


def test_queries_that_share_a_pass_get_the_answers_they_would_alone(models, monkeypatch):
    predictor, frame = models.stored().predictor(), history_frame().drop(columns="user_id")
    queries = [
        Query(history=records(frame), k=3, now="2030-01-01T00:00:00"),
        Query(history=records(frame.drop(columns="timestamp")), k=20, exclude=list(frame["item_id"])),
        Query(history=records(frame[:9])),
        Query(candidates=["unheard of", frame["item_id"][0]]),
        Query(candidates=[]),
        Query(),
    ]
    alone = [batching.answer_all(predictor, [query])[0] for query in queries]
    passes, answer_all = [], batching.answer_all
    monkeypatch.setattr(batching, "answer_all", lambda *given: passes.append(given) or answer_all(*given))
    for answer, expected in zip(together(predictor, queries), alone, strict=True):
        pd.testing.assert_frame_equal(pd.DataFrame(answer), pd.DataFrame(expected), atol=1e-4)
    assert len(passes) == 1

    bad = Query(history=[{"item_id": "a", "clicked": 1, "feedback": "love"}])
    refusal, answer = together(predictor, [bad, queries[0]])
    assert isinstance(refusal, CaserecError) and answer == alone[0]
