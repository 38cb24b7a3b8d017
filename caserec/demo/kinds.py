"""What tells one kind of world from another. Durations are microseconds; effects are log-odds."""

from dataclasses import dataclass, replace

from caserec.errors import require
from caserec.units import DAY, HOUR, MINUTE

LARGEST_SIZE = 1_000_000_000


@dataclass(frozen=True, kw_only=True)
class Kind:
    users: int
    items: int
    impressions: int
    days: int
    slate_sizes: tuple[int, int]
    slates_per_session: float

    topics: int
    back_catalogue: int  # how long before the log the first item arrived
    lifetime: int | None  # the median time until an item is withdrawn

    base_log_odds: float
    ageing: int  # the time scale on which an item goes stale
    staleness: float
    drift: float

    tick: int  # how often items arrive and the logging policy refreshes its counts
    count_half_life: int
    promotion_spread: float  # exposure that clicks do not explain: editors, sellers, advertising
    popularity_bias: float
    recency_bias: float
    personalisation: float
    repeat_penalty: float

    fatigue: float = 0  # what each recent impression of a topic, beyond the first few, takes from it

    @property
    def duration(self) -> int:
        return self.days * DAY


KINDS = {
    "feed": Kind(
        users=3_000,
        items=1_500,
        impressions=150_000,
        days=14,
        slate_sizes=(2, 6),
        slates_per_session=2.5,
        topics=12,
        back_catalogue=56 * DAY,
        lifetime=None,
        base_log_odds=-2.95,
        ageing=5 * DAY,
        staleness=0.2,
        drift=0.3,
        tick=3 * HOUR,
        count_half_life=DAY,
        promotion_spread=0.9,
        popularity_bias=0.4,
        recency_bias=0.4,
        personalisation=1.0,
        repeat_penalty=4.0,
    ),
    "sparse": Kind(
        users=20_000,
        items=50_000,
        impressions=600_000,
        days=28,
        slate_sizes=(3, 8),
        slates_per_session=2.0,
        topics=40,
        back_catalogue=365 * DAY,
        lifetime=None,
        base_log_odds=-3.7,
        ageing=30 * DAY,
        staleness=0.1,
        drift=0.15,
        tick=8 * HOUR,
        count_half_life=7 * DAY,
        promotion_spread=1.2,
        popularity_bias=0.1,
        recency_bias=0.3,
        personalisation=1.0,
        repeat_penalty=2.5,
    ),
    "news": Kind(
        users=5_000,
        items=3_000,
        impressions=500_000,
        days=14,
        slate_sizes=(10, 20),
        slates_per_session=2.0,
        topics=12,
        back_catalogue=2 * DAY,
        lifetime=DAY,
        base_log_odds=-4.2,
        ageing=4 * HOUR,
        staleness=0.5,
        drift=0.3,
        tick=20 * MINUTE,
        count_half_life=2 * HOUR,
        promotion_spread=0.8,
        popularity_bias=0.9,
        recency_bias=0.7,
        personalisation=0.5,
        repeat_penalty=0.0,
    ),
}
KINDS["tiring"] = replace(KINDS["feed"], fatigue=0.4)


def sized_kind(name: str, users: int | None, items: int | None, impressions: int | None) -> Kind:
    require(name in KINDS, f"There is no demo world of kind {name!r}. Choose from: {', '.join(KINDS)}.")
    default = KINDS[name]
    users = default.users if users is None else users
    items = default.items if items is None else items
    impressions = default.impressions if impressions is None else impressions
    require(users >= 1, f"A demo world needs at least 1 user, not {users}.")
    require(items >= 2, f"A demo world needs at least 2 items, not {items}.")
    require(
        impressions >= users,
        f"{impressions:,} impressions cannot reach {users:,} users. Ask for more impressions or fewer users.",
    )
    require(
        max(items, impressions) <= LARGEST_SIZE,
        f"A demo world is built in memory. Ask for at most {LARGEST_SIZE:,} items and impressions.",
    )
    # Slates shrink where they would leave the policy no choice, or some user no slate.
    limit = min(items // 2, impressions // users)
    smallest, largest = (min(size, limit) for size in default.slate_sizes)
    return replace(
        default, users=users, items=items, impressions=impressions, slate_sizes=(smallest, largest)
    )
