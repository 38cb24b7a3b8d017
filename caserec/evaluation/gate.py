"""The rules that pick a run's challenger and decide whether it becomes champion."""

from collections.abc import Mapping
from dataclasses import dataclass

from caserec.evaluation.intervals import Estimate

MIN_CASES = 50  # to compare with a champion
MIN_USERS = 10  # resampling fewer makes any difference look significant
TOLERATED_LOSS = 0.03  # against the champion
AUGMENTATION_ALLOWANCE = 0.02  # on logged clicks, where it gains on random exposure
COLLAPSE = 0.8  # share of its evaluated NDCG@10 that the registered model must keep


@dataclass(frozen=True)
class Verdict:
    passed: bool
    reason: str


def judge_augmentation(augmented: float, control: float, random_lead: Estimate | None) -> Verdict:
    """From validation NDCG@10 on logged clicks, and the paired lead in AUC among random impressions."""
    figures = f"validation NDCG@10 {augmented:.4f} against {control:.4f}"
    if augmented >= control:
        return Verdict(True, f"Augmentation did no worse than its control ({figures}), so caserec keeps it.")
    if random_lead and random_lead["low"] > 0 and augmented >= control * (1 - AUGMENTATION_ALLOWANCE):
        gain = f"AUC {random_lead['value']:+.4f}"
        return Verdict(
            True, f"Augmentation gained on random exposure ({gain}; {figures}), so caserec keeps it."
        )
    return Verdict(False, f"Augmentation lost to its control ({figures}), so caserec is the control.")


def choose_challenger(leads: Mapping[str, Estimate], wanted: str = "caserec") -> tuple[str, str]:
    """From each rival's paired lead over caserec in validation NDCG@10, unless a baseline is asked for."""
    if wanted != "caserec":
        return wanted, f"The settings name {wanted} as the model to register."
    ahead = {name: lead["value"] for name, lead in leads.items() if lead["low"] > 0}
    if not ahead:
        return "caserec", "No baseline beats caserec significantly on validation."
    best = max(ahead, key=ahead.__getitem__)
    lead = f"NDCG@10 {ahead[best]:+.4f}"
    return best, f"{best} beats caserec significantly on validation ({lead}), so it is the challenger."


def beats_popularity(challenger: float, popularity: float) -> Verdict:
    figures = f"test NDCG@10 {challenger:.4f} against {popularity:.4f}"
    if challenger > popularity:
        return Verdict(True, f"It beats popularity ({figures}).")
    return Verdict(False, f"It does not beat popularity ({figures}).")


def too_few_cases(cases: int, users: int) -> Verdict:
    return Verdict(
        False,
        f"The champion can be compared on only {cases} new cases from {users} users, and that takes "
        f"{MIN_CASES} from {MIN_USERS}. It stays, and any new rows wait for the next run.",
    )


INCOMPARABLE = Verdict(
    False,
    "It cannot be compared with the champion, whose logs were split another way. To put it live, "
    "move the alias in MLflow, or train under another registry.model.",
)


def holds_against_champion(lead: Estimate, champion: float, cases: int) -> Verdict:
    figures = f"NDCG@10 {champion + lead['value']:.4f} against {champion:.4f} on {cases:,} cases"
    if lead["high"] < 0:
        return Verdict(False, f"It is significantly worse than the champion ({figures}).")
    if lead["value"] < -TOLERATED_LOSS * champion:
        return Verdict(False, f"It is more than {TOLERATED_LOSS:.0%} worse than the champion ({figures}).")
    return Verdict(True, f"It holds up against the champion ({figures}).")


def has_not_collapsed(loaded: float, evaluated: float) -> Verdict:
    if loaded >= COLLAPSE * evaluated:
        return Verdict(True, "")
    return Verdict(False, f"Loaded back, it has collapsed (NDCG@10 {loaded:.4f}, down from {evaluated:.4f}).")
