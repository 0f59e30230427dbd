"""The label model: class probabilities for every item, from all the votes and a little gold.

`fit` takes the steps. `copies` merges labelers that repeat each other, `scorers` scores the votes
in four simple ways, and `blend` weighs those on the gold rows. `model` holds the result.
"""

from votebound_core.label_model.blend import fit_to_shares
from votebound_core.label_model.fit import fit_label_model
from votebound_core.label_model.model import LabelModel, from_error_rates, likeliest

__all__ = ["LabelModel", "fit_label_model", "fit_to_shares", "from_error_rates", "likeliest"]
