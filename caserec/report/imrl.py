"""An IMRL run's results as tables, and as one self-contained HTML page."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from matplotlib.ticker import EngFormatter

from caserec.evaluation.intervals import Estimate
from caserec.report.canvas import Chart, finish, house_style, new_axes, pen
from caserec.report.formats import count
from caserec.report.page import render_page
from caserec.report.roster import Look
from caserec.report.tables import Figures
from caserec.report.verdict import standing

_FEW_SEEDS = 5
_FEW_IMPRESSIONS = 30
_LOOKS = {
    "imrl": Look("#1f5fbf", "o", "●"),
    "imrl-e": Look("#4aa8dc", "D", "◆"),
    "imrl-a": Look("#8e4fc4", "P", "✚"),
    "imrl-t": Look("#7d9a12", ">", "▶"),
    "imrl-kl": Look("#1d2733", "<", "◀"),
    "sac": Look("#d9730d", "s", "■"),
    "td3": Look("#c2417a", "X", "✖"),
    "ddpg": Look("#8a6a1c", "*", "★"),
    "constant": Look("#12936a", "^", "▲"),
}
_PLAIN = Look("#737b87", "o", "○")  # a triangle beside a figure would say that it fell
_CONTROLS = "unsteered is the policy's score with no action; click-probability ranks by the simulator alone."


@dataclass(frozen=True)
class Section:
    title: str
    note: str
    rows: list[Figures]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row.estimates))


def _rows(figures: Mapping[str, Mapping[str, Estimate | None]]) -> list[Figures]:
    return [
        Figures(name, _LOOKS.get(name, _PLAIN), {column: value for column, value in row.items() if value})
        for name, row in figures.items()
    ]


def _lead_column(results: dict[str, Any]) -> str:
    return f"{results['settings']['agent']}'s lead"


def sections(results: dict[str, Any]) -> list[Section]:
    """Evidence from real users comes first, and the learning curves' figures last."""
    lead = _lead_column(results)
    found = [_true_returns(results, lead)] if "true" in results else []
    found += [_held_out(results, lead), _off_policy(results)] if "models" in results else []
    return [section for section in (*found, _learning(results, lead)) if section.rows]


def _true_returns(results: dict[str, Any], lead: str) -> Section:
    figures = {name: entry["figures"] for name, entry in results["true"].items()}
    return Section(
        "True reward",
        f"Expected clicks in {count(results['settings']['horizon'], 'impression')} with the demo world's own "
        "users, averaged over the seeds. Brackets are 95% intervals over users.",
        _rows({name: {"Clicks": row["return"], lead: row.get("lead")} for name, row in figures.items()}),
    )


def _held_out(results: dict[str, Any], lead: str) -> Section:
    cases = results["cases"]
    columns = {"NDCG@10": "ndcg_at_10", "Precision@10": "precision_at_10", lead: "ndcg_lead"}
    return Section(
        "Predicting the next click",
        f"{count(cases['cases'], 'test click')} by {count(cases['users'], 'user')}, ranked against the whole "
        f"catalogue. Each agent's seed is its best on validation. {_CONTROLS}",
        _rows(
            {
                name: {column: entry["test"].get(key) for column, key in columns.items()}
                for name, entry in results["models"].items()
            }
        ),
    )


def _off_policy(results: dict[str, Any]) -> Section:
    rates = {name: entry["off_policy"] for name, entry in results["models"].items() if "off_policy" in entry}
    least = min((rate["effective_sample_size"] for rate in rates.values()), default=0)
    return Section(
        "Click rate, off-policy",
        "The chance of a click on an item of the top ten, from test impressions of known propensity. The "
        f"least sure estimate rests on the worth of {count(round(least), 'impression')}"
        + (", too few to trust it or its interval." if least < _FEW_IMPRESSIONS else "."),
        _rows(
            {name: {"SNIPS": of["snips"], "Doubly robust": of["doubly_robust"]} for name, of in rates.items()}
        ),
    )


def _learning(results: dict[str, Any], lead: str) -> Section:
    settings = results["settings"]
    note = (
        f"An episode's return after {count(settings['steps'], 'step')}: the interquartile mean of "
        f"{count(settings['seeds'], 'seed')}, with a 95% interval over them."
    )
    if settings["seeds"] < _FEW_SEEDS:
        note += " With so few seeds it is too narrow."
    if not settings["env"]:
        note += " It shows whether an agent learned, not whether it is good: it may have learned the errors."
    return Section(
        f"Return in {settings['env'] or 'the simulator'}",
        note,
        _rows(
            {name: {"Return": of["curve"][-1], lead: of["lead"]} for name, of in results["agents"].items()}
        ),
    )


def outcome(results: dict[str, Any]) -> str:
    if not (registered := results.get("registration")):
        return "Nothing is registered from an environment. The best seed's policy.safetensors is on the run."
    if registered["promoted"]:
        alias = "It is now the champion."
    else:
        champion = registered["champion"]
        alias = f"Version {champion} stays champion." if champion else "There is no champion."
    return (
        f"Registered {results['settings']['agent']} as {registered['name']} version {registered['version']}. "
        f"{registered['reason']} {alias}"
    )


def _ahead_of_agent(results: dict[str, Any]) -> list[str]:
    """On held-out clicks. The gate asks only for a lead over popularity, so a champion may trail these."""
    leads = {name: entry["test"].get("ndcg_lead") for name, entry in results.get("models", {}).items()}
    return [name for name, lead in leads.items() if lead and standing(lead) == "behind"]


@house_style()
def _learning_curves(agents: Mapping[str, Any]) -> Chart:
    axes, looks = new_axes("Steps", "Return"), {name: _LOOKS.get(name, _PLAIN) for name in agents}
    for name in reversed(looks):
        steps, curve = agents[name]["steps"], agents[name]["curve"]
        value, low, high = ([point[key] for point in curve] for key in ("value", "low", "high"))
        axes.fill_between(steps, low, high, color=looks[name].colour, alpha=0.13, linewidth=0)
        axes.plot(steps, value, **pen(looks[name]))
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return finish(axes, "Learning curves", looks)


def render_imrl(results: dict[str, Any]) -> str:
    curves = _learning_curves(results["agents"])
    return render_page(
        "imrl.html",
        results,
        sections=sections(results),
        outcome=outcome(results),
        curves=curves,
        lead=_lead_column(results),
        ahead=_ahead_of_agent(results),
    )
