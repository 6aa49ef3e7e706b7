"""Does DoubleML's logistic partially linear estimator recover `alpha` in the world that it was made for?

    pip install 'lyra-dsl[doubleml]'
    python examples/doubleml_lplr.py [R]

or, with any of the command's options:

    lyra certify lzz2020 -e examples/doubleml_lplr.py:lplr --target alpha -R 200
"""

import sys

from doubleml import DoubleMLData, DoubleMLLPLR
from sklearn.linear_model import LogisticRegression, Ridge

import lyra_dsl

TREATMENTS = ["continuous", "binary"]


def lplr(df):
    """Linear learners keep a fit quick. Any scikit-learn learner can stand in their place."""
    data = DoubleMLData(df, y_col="y", d_cols="d")
    treatment_learner = LogisticRegression() if data.binary_treats.all() else Ridge()
    model = DoubleMLLPLR(data, ml_M=LogisticRegression(), ml_t=Ridge(), ml_m=treatment_learner).fit()
    low, high = model.confint().iloc[0]
    return model.coef[0], low, high


if __name__ == "__main__":
    R = int(sys.argv[1]) if sys.argv[1:] else 200
    results = lyra_dsl.certify("lzz2020", lplr, R, target="alpha", grid={"treatment": TREATMENTS})
    shown = ["treatment", "truth", "bias", "bias_se", "sd", "reported_se", "coverage", "verdict", "reason"]
    print(results[shown].round(3).to_string(index=False))
