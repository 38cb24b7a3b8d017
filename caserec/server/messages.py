"""What the server takes and gives, and its limits."""

from datetime import datetime
from typing import Annotated, Any, NotRequired

from pydantic import BaseModel, ConfigDict, Field, with_config
from typing_extensions import TypedDict  # pydantic refuses typing's before Python 3.12

from caserec.serving.recommender import MAX_HISTORY
from caserec.serving.rows import NO_TIME
from caserec.serving.tables import DEFAULT_K
from caserec.serving.times import instant

MAX_BODY_BYTES = 2**21
MAX_K = 1000
MAX_LISTED_ITEMS = 10_000  # candidates, and exclusions

ItemId = Annotated[str, Field(min_length=1)]
Text = Annotated[str, Field(min_length=0)]  # a constraint has pydantic refuse text that is not Unicode


# A request holds up to thousands, and a dict is made several times faster than a model.
@with_config(ConfigDict(extra="forbid"))
class Impression(TypedDict):
    item_id: ItemId
    clicked: Annotated[bool, Field(description="true, false, 1 or 0.")]
    timestamp: NotRequired[Annotated[datetime | None, Field(description="UTC unless it has an offset.")]]
    slate_id: NotRequired[Text | None]
    feedback: NotRequired[Annotated[Text | None, Field(description="One of the model's kinds of feedback.")]]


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

    def rows(self) -> dict[str, list[Any]]:
        """The pyfunc's columns but `user_id`, so that both give the same lists. The last row has no item."""
        history, candidates = self.history, self.candidates or []
        others = [*candidates, *self.exclude, None]
        roles = ["history"] * len(history) + ["candidate"] * len(candidates) + ["exclude"] * len(self.exclude)
        times = (shown.get("timestamp") for shown in history)
        return {
            "item_id": [shown["item_id"] for shown in history] + others,
            "role": [*roles, None],
            "clicked": [shown["clicked"] for shown in history] + [False] * len(others),
            "timestamp": [instant(time) if time else NO_TIME for time in times] + [NO_TIME] * len(others),
            "slate_id": [shown.get("slate_id") for shown in history] + [None] * len(others),
            "feedback": [shown.get("feedback") for shown in history] + [None] * len(others),
        }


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
