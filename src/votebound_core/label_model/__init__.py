"""The label model: class probabilities for every item, from all the evidence and a little gold.

`fit` takes the steps for the votes. `copies` merges labelers that repeat each other, `scorers`
scores the votes in four simple ways, and `blend` weighs those on the gold rows. `stack` then adds
`confidences`, and the `content` that `ridge` learns. `model` holds the result.
"""

from votebound_core.label_model.blend import fit_to_shares
from votebound_core.label_model.fit import cross_validated, fit_label_model
from votebound_core.label_model.model import LabelModel, from_error_rates, likeliest
from votebound_core.label_model.stack import fit_stack

__all__ = [
    "LabelModel",
    "cross_validated",
    "fit_label_model",
    "fit_stack",
    "fit_to_shares",
    "from_error_rates",
    "likeliest",
]
