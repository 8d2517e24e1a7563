"""How complex a scikit-learn model really is, how well it will generalize, and which one to pick."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wiggleroom import plots as plots
    from wiggleroom import vc as vc
    from wiggleroom._core.diagnostics import Diagnostic as Diagnostic
    from wiggleroom._core.loss_options import Loss as Loss
    from wiggleroom._core.results import Assessment as Assessment
    from wiggleroom._core.results import Criteria as Criteria
    from wiggleroom._core.results import Estimate as Estimate
    from wiggleroom._estimators.additive import AdditiveClassifier as AdditiveClassifier
    from wiggleroom._estimators.additive import AdditiveRegressor as AdditiveRegressor
    from wiggleroom._estimators.feature_map import FeatureMapClassifier as FeatureMapClassifier
    from wiggleroom._estimators.formula import FormulaClassifier as FormulaClassifier
    from wiggleroom._estimators.formula import FormulaRegressor as FormulaRegressor
    from wiggleroom._estimators.kernel_smoother import KernelSmoother as KernelSmoother
    from wiggleroom._estimators.logistic import LogisticClassifier as LogisticClassifier
    from wiggleroom._estimators.perceptron import PerceptronClassifier as PerceptronClassifier
    from wiggleroom._estimators.smoothing_spline import SmoothingSpline as SmoothingSpline
    from wiggleroom._estimators.subsets import SubsetClassifier as SubsetClassifier
    from wiggleroom._estimators.subsets import SubsetRegressor as SubsetRegressor
    from wiggleroom._measures.assess import assess as assess
    from wiggleroom._measures.bias_variance import bias_variance as bias_variance
    from wiggleroom._measures.calibration import calibration as calibration
    from wiggleroom._measures.criteria import information_criteria as information_criteria
    from wiggleroom._measures.df import degrees_of_freedom as degrees_of_freedom
    from wiggleroom._measures.error import prediction_error as prediction_error
    from wiggleroom._measures.importance import column_importance as column_importance
    from wiggleroom._measures.learning_curve import learning_curve as learning_curve
    from wiggleroom._measures.noise import noise_variance as noise_variance
    from wiggleroom._measures.smoother import smoother_matrix as smoother_matrix
    from wiggleroom._methods.bias_variance import BiasVariance as BiasVariance
    from wiggleroom._methods.calibration import Calibration as Calibration
    from wiggleroom._methods.forecast import LearningCurve as LearningCurve
    from wiggleroom._panel.panel import default_models as default_models
    from wiggleroom._selection.blend import Blend as Blend
    from wiggleroom._selection.compare import compare as compare
    from wiggleroom._selection.comparison import Comparison as Comparison
    from wiggleroom._selection.grid_search import GridSearch as GridSearch
    from wiggleroom._selection.randomized_search import RandomizedSearch as RandomizedSearch
    from wiggleroom._selection.threshold import Threshold as Threshold

__version__ = "0.1.0"

# Names load on first use, so that importing the package does not import scikit-learn.
_HOMES = {
    "AdditiveClassifier": "_estimators.additive",
    "AdditiveRegressor": "_estimators.additive",
    "Assessment": "_core.results",
    "BiasVariance": "_methods.bias_variance",
    "Blend": "_selection.blend",
    "Calibration": "_methods.calibration",
    "Comparison": "_selection.comparison",
    "Criteria": "_core.results",
    "Diagnostic": "_core.diagnostics",
    "Estimate": "_core.results",
    "FeatureMapClassifier": "_estimators.feature_map",
    "FormulaClassifier": "_estimators.formula",
    "FormulaRegressor": "_estimators.formula",
    "GridSearch": "_selection.grid_search",
    "KernelSmoother": "_estimators.kernel_smoother",
    "LearningCurve": "_methods.forecast",
    "LogisticClassifier": "_estimators.logistic",
    "Loss": "_core.loss_options",
    "PerceptronClassifier": "_estimators.perceptron",
    "RandomizedSearch": "_selection.randomized_search",
    "SmoothingSpline": "_estimators.smoothing_spline",
    "SubsetClassifier": "_estimators.subsets",
    "SubsetRegressor": "_estimators.subsets",
    "Threshold": "_selection.threshold",
    "assess": "_measures.assess",
    "bias_variance": "_measures.bias_variance",
    "calibration": "_measures.calibration",
    "column_importance": "_measures.importance",
    "compare": "_selection.compare",
    "default_models": "_panel.panel",
    "degrees_of_freedom": "_measures.df",
    "information_criteria": "_measures.criteria",
    "learning_curve": "_measures.learning_curve",
    "noise_variance": "_measures.noise",
    "prediction_error": "_measures.error",
    "smoother_matrix": "_measures.smoother",
}
_SUBPACKAGES = ("plots", "vc")

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_SUBPACKAGES, "__version__"])
