"""The estimator passes scikit-learn's own checks, except for those listed here with the reason."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import check_is_fitted

from votebound import CommitteeClassifier

BY_DESIGN = {
    "check_complex_data": "complex numbers are refused, in other words than scikit-learn's",
    "check_estimators_empty_data_messages": "an empty table is refused, in other words",
    "check_classifiers_regression_target": "continuous labels are refused, in other words",
    "check_supervised_y_2d": "a column of labels is taken without a warning, as Snorkel gives one",
    "check_classifiers_one_label": "a class that gets votes is answered though no gold has it",
    "check_classifiers_classes": "it uses -1 as a class, which here means no gold label",
}
# These pass measurements for X, which are refused as no votes. `Voting` takes them all the same.
NOT_VOTES = (
    "check_classifiers_train",
    "check_estimators_fit_returns_self",
    "check_estimators_overwrite_params",
    "check_fit_check_is_fitted",
    "check_fit_idempotent",
    "check_n_features_in",
    "check_n_features_in_after_fitting",
    "check_positive_only_tag_during_fit",
    "check_readonly_memmap_input",
)


class Voting(CommitteeClassifier):
    """Makes a labeler of each feature, which votes for the class of the nearest training row.

    The labelers also see the other features, a little, so that they are accurate enough.
    """

    def fit(self, X, y):
        if y is not None and np.ndim(X) == 2 and len(X) == len(y):
            self.rows_, self.labels_ = np.array(X, dtype=float), np.ravel(y)
        return super().fit(self._votes(X), y)

    def _member_evidence(self, X, embeddings):
        check_is_fitted(self)
        return super()._member_evidence(self._votes(X), embeddings)

    def _votes(self, X):
        if not hasattr(self, "rows_") or np.shape(X)[1:] != self.rows_.shape[1:]:
            return X
        gaps = (np.asarray(X, dtype=float)[:, None] - self.rows_) ** 2
        return self.labels_[(gaps + gaps.sum(axis=2, keepdims=True)).argmin(axis=1)]


def failures(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert len(results) > 40
    return {each["check_name"] for each in results if each["status"] == "failed"}


@pytest.mark.filterwarnings("ignore::votebound.DriftWarning")
def test_check_estimator():
    assert failures(CommitteeClassifier()) == {*BY_DESIGN, *NOT_VOTES}


@pytest.mark.filterwarnings("ignore::votebound.DriftWarning")
def test_the_checks_that_pass_no_votes_hold_once_they_do():
    assert failures(Voting()) & set(NOT_VOTES) == set()
