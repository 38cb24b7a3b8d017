import re

import mlflow
import pandas as pd
import pytest

from caserec.config import Settings
from caserec.server.messages import MAX_BODY_BYTES, MAX_K, MAX_LISTED_ITEMS
from caserec.server.watcher import Watcher
from caserec.serving.recommender import MAX_HISTORY
from tests.server.clients import history_frame, records, serving

SHOWN = {"item_id": "a", "clicked": 1}
BAD_BODIES = [
    ({"k": 0}, "k"),
    ({"k": MAX_K + 1}, "k"),
    ({"k": True}, "k"),
    ('{"k": NaN}', "k"),
    ({"top": 3}, "top"),
    ({"now": "soon"}, "now"),
    ({"history": [SHOWN] * (MAX_HISTORY + 1)}, "history"),
    ({"history": [SHOWN, {"item_id": 7, "clicked": 1}]}, "history[1].item_id"),
    ({"history": [{"item_id": "a"}]}, "history[0].clicked"),
    ({"history": [SHOWN | {"clicked": 2}]}, "history[0].clicked"),
    ({"history": [SHOWN | {"timestamp": "03/04/2024"}]}, "history[0].timestamp"),
    ({"history": [SHOWN | {"slate_id": "\ud800"}]}, "history[0].slate_id"),
    ({"history": [SHOWN | {"feedback": "love"}]}, "feedback"),
    ({"candidates": ["a"] * (MAX_LISTED_ITEMS + 1)}, "candidates"),
    ({"exclude": [""]}, "exclude[0]"),
    ({"\ud800": 1}, "body"),
    ("{", "body"),
    ("[]", "body"),
    ("", "body"),
]


@pytest.fixture
def client(models):
    watcher = Watcher(Settings())
    watcher.update()
    with serving(watcher) as client:
        yield client


def test_the_lists_are_the_pyfuncs(client):
    model, frame = mlflow.pyfunc.load_model("models:/caserec@champion"), history_frame()
    for rows, now in [
        (frame, None),
        (frame, "2030-01-01T00:00:00+02:00"),
        (frame.drop(columns="timestamp"), None),
    ]:
        query = {"user_id": "007", "history": records(rows.drop(columns="user_id")), "k": 7, "now": now}
        status, answer = client.send("/recommend", query)
        assert (status, answer["user_id"], answer["version"]) == (200, "007", "1")
        expected = model.predict(rows, {"k": 7, "now": now or ""}).drop(columns="user_id")
        pd.testing.assert_frame_equal(pd.DataFrame(answer["items"]), expected)


def test_candidates_and_exclusions(client):
    best = client.items()
    assert len(best) == 10
    assert client.items(exclude=best[:2], k=8) == best[2:]
    assert client.items(candidates=["unheard of", best[5], best[1], best[1]]) == [
        best[1],
        best[5],
        "unheard of",
    ]
    assert client.items(candidates=["x", "y", best[0]], k=2) == [best[0], "x"]
    assert client.items(candidates=["x", best[0], best[1]], exclude=["x", best[0]]) == [best[1]]
    assert client.items(candidates=[]) == []


def test_a_bad_request_is_told_its_field(client):
    for body, field in BAD_BODIES:
        status, answer = client.send("/recommend", body)
        assert (status, answer["detail"].partition(":")[0]) == (422, field), answer
    assert "Content-Type" in client.send("/recommend", "{}", "text/plain")[1]["detail"]
    status, answer = client.send("/recommend", " " * (MAX_BODY_BYTES + 1))
    assert (status, answer["detail"].partition(":")[0]) == (413, "body")
    assert client.items(history=[SHOWN] * MAX_HISTORY, k=MAX_K, now="0001-01-01T00:00:00+14:00")
    metrics = client.send("/metrics")[1]
    assert f'caserec_requests_total{{status="422"}} {len(BAD_BODIES) + 1}' in metrics
    assert 'caserec_requests_total{status="413"} 1' in metrics
    assert 'caserec_model_info{model="caserec",version="1"} 1' in metrics


def test_the_openapi_page_needs_no_internet_and_its_example_works(client):
    links = re.findall(r'(?:src|href)="([^"]+\.(?:js|css))"', client.send("/docs")[1])
    assert len(links) == 2 and all(link.startswith("/") and client.send(link)[0] == 200 for link in links)
    (example,) = client.send("/openapi.json")[1]["components"]["schemas"]["Query"]["examples"]
    assert len(client.items(**example)) == example["k"]
