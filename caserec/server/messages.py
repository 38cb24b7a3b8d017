"""What the server takes and gives, and its limits."""

from datetime import datetime
from typing import Annotated

import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field

from caserec.serving.recommender import MAX_HISTORY
from caserec.serving.tables import DEFAULT_K
from caserec.serving.times import instant

MAX_BODY_BYTES = 2**21
MAX_K = 1000
MAX_LISTED_ITEMS = 10_000  # candidates, and exclusions

ItemId = Annotated[str, Field(min_length=1)]
Text = Annotated[str, Field(min_length=0)]  # a constraint has pydantic refuse text that is not Unicode


class Impression(BaseModel):
    model_config = ConfigDict(extra="forbid")

    item_id: ItemId
    clicked: bool = Field(description="true, false, 1 or 0.")
    timestamp: datetime | None = Field(None, description="UTC unless it has an offset.")
    slate_id: Text | None = None
    feedback: Text | None = Field(None, description="One of the model's kinds of feedback.")


class Query(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={"examples": [{"history": [{"item_id": "i1", "clicked": True}], "k": 3}]},
    )

    user_id: Text | None = Field(None, description="Only echoed: the history is all that the model reads.")
    history: list[Impression] = Field([], max_length=MAX_HISTORY, description="Oldest first, skips too.")
    candidates: list[ItemId] | None = Field(None, max_length=MAX_LISTED_ITEMS, description="Rank only these.")
    exclude: list[ItemId] = Field([], max_length=MAX_LISTED_ITEMS)
    k: int = Field(DEFAULT_K, ge=1, le=MAX_K, strict=True)
    now: datetime | None = Field(None, description="Default: the time of the latest snapshot.")

    def rows(self, user: str) -> pa.Table:
        """As the pyfunc takes them, so that both give the same lists. The last row has no item."""
        history, candidates = self.history, self.candidates or []
        items = [*(shown.item_id for shown in history), *candidates, *self.exclude, None]
        roles = ["history"] * len(history) + ["candidate"] * len(candidates) + ["exclude"] * len(self.exclude)
        blank = [None] * (len(items) - len(history))
        times = [shown.timestamp and instant(shown.timestamp) for shown in history]
        return pa.table(
            {
                "user_id": pa.array([user] * len(items), pa.string()),
                "item_id": pa.array(items, pa.string()),
                "role": pa.array([*roles, None], pa.string()),
                "clicked": pa.array([shown.clicked for shown in history] + blank, pa.bool_()),
                "timestamp": pa.array(times + blank, pa.timestamp("us")),
                "slate_id": pa.array([shown.slate_id for shown in history] + blank, pa.string()),
                "feedback": pa.array([shown.feedback for shown in history] + blank, pa.string()),
            }
        )


class Recommendation(BaseModel):
    rank: int
    item_id: str
    score: float
    click_probability: float


class Answer(BaseModel):
    user_id: str | None
    version: str
    items: list[Recommendation]


class Health(BaseModel):
    model: str
    version: str
    trends_until: str | None = Field(description="Null for a model of logs without time.")
    problem: str | None = Field(description="Why the last look for a newer model failed. Serving goes on.")


class Refusal(BaseModel):
    detail: str = Field(description="Starts with the field at fault.")
