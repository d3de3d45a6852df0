"""The rules that recommend an encoder."""

from fedenc.client.advice.profile import Profile
from fedenc.client.scorecard.routing import DROP_BELOW, TARGET_ABOVE, route_for

MANY_CATEGORIES = 50
_FEW_CATEGORIES, _TOO_MANY_TO_NAME = 5, 1_000_000
_MOSTLY_MISSING, _SHIFTED, _TOO_GOOD = 0.3, 0.25, 2.0
_NOT_CATEGORIES = {
    "empty": "It is blank in every row.",
    "date": "It holds dates.",
    "identifier": "Nearly every loan has its own value, so it identifies loans or borrowers. Never encode those.",
    "amount": "It holds amounts: give it to the model as a number. If they are codes, name it in --columns.",
}


def recommend(profile: Profile, dated: bool) -> tuple[str | None, str]:
    """The encoder, or None to leave the column unencoded, and why."""
    if profile.iv is None:
        return None, _NOT_CATEGORIES[profile.kind]
    encoder, reason = _by_strength(profile, profile.iv, dated)
    remarks = [reason]
    if profile.parents:
        remarks.append(f"Its IV is with the parents {profile.parents}, which raise it.")
    if profile.iv > _TOO_GOOD:
        remarks.append("So high an IV often means that the column is filled in after the outcome: check that.")
    if profile.missing > _MOSTLY_MISSING:
        remarks.append(f"It is {profile.missing:.0%} missing: check that a blank does not stand for a vintage.")
    remarks += [f"It overlaps {other!r} (Cramer's V {v:.2f})." for other, v in profile.redundant_with.items()]
    return encoder, " ".join(remarks)


def _by_strength(profile: Profile, iv: float, dated: bool) -> tuple[str | None, str]:
    route, size = route_for(iv), profile.categories
    if profile.kind == "list":
        return "MultiValueEncoder", "Its cells list several values."
    if route == "drop":
        sparse = " Its categories are small here, so other banks' evidence may help." * (size > MANY_CATEGORIES)
        return None, f"Its IV is under {DROP_BELOW}, so it says little by itself.{sparse}"
    if dated and (profile.psi or 0) > _SHIFTED and (profile.later_iv or 0) < iv / 2:
        return "CreditTargetEncoder", "Its mix shifts and its IV does not hold on later loans, so use a rolling window."
    if profile.kind == "rank":
        return "OrdinalEncoder", "It has a few numbers, which have an order."
    if size <= _FEW_CATEGORIES:
        return "OneHotEncoder", f"It has only {size} categories."
    if size > _TOO_MANY_TO_NAME:
        return "HashingEncoder", f"A table of its {size:,} names would be large."
    if route == "woe":
        return "WOEEncoder", f"Its IV is from {DROP_BELOW} to {TARGET_ABOVE}."
    return "TargetEncoder", f"Its IV is over {TARGET_ABOVE}."
