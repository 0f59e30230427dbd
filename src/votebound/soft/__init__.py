"""The soft labeling: class probabilities for every item, from all the votes and a little gold."""

from votebound.soft.fit import fit_soft
from votebound.soft.model import SoftModel

__all__ = ["SoftModel", "fit_soft"]
