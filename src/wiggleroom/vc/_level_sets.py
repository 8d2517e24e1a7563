"""A regressor's level sets, where its prediction is above some level, as a class of classifiers."""

from sklearn import linear_model
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, SVR, LinearSVR, NuSVR

from wiggleroom._core.types import Model
from wiggleroom._estimators.subsets import SubsetClassifier, SubsetRegressor

# Each predicts a rising function of one linear score.
_LINEAR = (
    LinearSVR,
    linear_model.ARDRegression,
    linear_model.BayesianRidge,
    linear_model.ElasticNet,
    linear_model.ElasticNetCV,
    linear_model.GammaRegressor,
    linear_model.HuberRegressor,
    linear_model.Lasso,
    linear_model.LassoCV,
    linear_model.LassoLars,
    linear_model.LassoLarsCV,
    linear_model.LassoLarsIC,
    linear_model.LinearRegression,
    linear_model.PoissonRegressor,
    linear_model.QuantileRegressor,
    linear_model.Ridge,
    linear_model.RidgeCV,
    linear_model.SGDRegressor,
    linear_model.TheilSenRegressor,
    linear_model.TweedieRegressor,
)


def level_set_classifier(regressor: Model) -> Model:
    """A classifier whose regions are the regressor's level sets. The free level acts as an intercept."""
    kind = type(regressor)
    if kind is Pipeline:
        *earlier, (name, last) = regressor.steps
        return Pipeline([*earlier, (name, level_set_classifier(last))])
    if kind in _LINEAR:
        return linear_model.RidgeClassifier(positive=getattr(regressor, "positive", False))
    if kind in (SVR, NuSVR):
        return SVC(kernel=regressor.kernel, degree=regressor.degree, coef0=regressor.coef0)
    if kind is SubsetRegressor:
        return SubsetClassifier(regressor.n_features_to_select)
    raise ValueError(
        f"A VC dimension needs a classifier or a linear regressor; got {kind.__name__}. For the complexity "
        "of any regressor, use degrees_of_freedom."
    )
