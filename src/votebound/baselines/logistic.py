"""scikit-learn's LogisticRegression, trained on the gold rows.

There is one feature for each labeler and class, which is 1 where the labeler votes for the class.
The settings are the defaults (an L2 penalty with C = 1, and an intercept), with enough iterations
to converge. A class that the gold lacks is never predicted, so gold of one class gives a constant.
As under every baseline, a row with no vote gets the commonest gold class, not the intercept's.
"""

import numpy as np

from votebound.arrays import NONE, Codes
from votebound.baselines.answers import answers
from votebound.soft.onehot import one_hot


def logistic(votes: Codes, gold: Codes, n_classes: int) -> Codes:
    from sklearn.linear_model import LogisticRegression  # slow to import, and needed only here

    known = gold != NONE
    shares = np.zeros((len(votes), n_classes))
    if len(np.unique(gold[known])) > 1:
        model = LogisticRegression(max_iter=10_000)
        model.fit(one_hot(votes[known], n_classes), gold[known])
        shares[:, model.classes_] = model.predict_proba(one_hot(votes, n_classes))
    return answers(shares, votes, gold)
