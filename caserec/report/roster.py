"""A run's models, each with the one look and description that it has throughout the page."""

from dataclasses import dataclass
from itertools import cycle
from typing import Any


@dataclass(frozen=True)
class Look:
    """Shape as well as colour, for readers who cannot tell the colours apart."""

    colour: str
    marker: str  # matplotlib's name for it
    glyph: str


_BLUE = Look("#1f5fbf", "o", "●")
_ROSE = Look("#c2417a", "X", "✖")
_GREY = Look("#737b87", "v", "▼")
_CHOSEN = Look("#a3281e", "p", "⬟")  # the baseline that the `model` setting adds to a run

# What predicts clicks, under the names that the page gives it.
PREDICTORS = {
    "served": ("click_probability", _BLUE),
    "simulator": ("simulator", _ROSE),
    "counting": ("counting", _GREY),
}

_CONTROL = "caserec-noaug"
_KNOWN = {
    "caserec": (_BLUE, "learns from every impression"),
    "caserec-aug": (Look("#8e4fc4", "P", "✚"), "with augmentation; not kept"),
    _CONTROL: (Look("#4aa8dc", "D", "◆"), "the control: no augmentation"),
    "sasrec": (Look("#d9730d", "s", "■"), "learns from clicks alone"),
    "gru4rec": (_CHOSEN, "a recurrent network over clicks"),
    "bert4rec": (_CHOSEN, "fills in masked clicks"),
    "core": (_CHOSEN, "a weighted mean of clicked items"),
    "fearec": (_CHOSEN, "attends to frequency bands of clicks"),
    "ips": (_CHOSEN, "weighs clicks against exposure"),
    "relmf": (_CHOSEN, "a pointwise loss, corrected for exposure"),
    "dro": (_CHOSEN, "robust to shifts in exposure"),
    "dt": (_CHOSEN, "a decision transformer over clicks"),
    "sqn": (_CHOSEN, "SASRec with Q-learning"),
    "ease": (_CHOSEN, "a linear model of items clicked together"),
    "trending": (Look("#12936a", "^", "▲"), "most clicked lately"),
    "popularity": (_GREY, "most clicked in training"),
}
_SPARE_LOOKS = (
    Look("#8a6a1c", "*", "★"),
    Look("#1d2733", "<", "◀"),
    Look("#7d9a12", ">", "▶"),
)


@dataclass(frozen=True)
class Model:
    name: str
    look: Look
    description: str
    repeats_caserec: bool
    entry: dict[str, Any]  # its part of the results

    @property
    def is_baseline(self) -> bool:
        return self.name.partition("-")[0] != "caserec"


def roster(results: dict[str, Any]) -> list[Model]:
    spare_looks, models = cycle(_SPARE_LOOKS), []
    for name, entry in results["models"].items():
        look, description = _KNOWN.get(name) or (next(spare_looks), "")
        repeats_caserec = name == _CONTROL and not results["augmentation"]["kept"]
        models.append(Model(name, look, description, repeats_caserec, entry))
    return models
