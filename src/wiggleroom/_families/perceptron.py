"""The perceptron and joint feature maps. They have no formulas, so df and errors come from refits."""

from wiggleroom._core.types import Model
from wiggleroom._estimators.feature_map import FeatureMapClassifier
from wiggleroom._estimators.perceptron import PerceptronClassifier
from wiggleroom._families.base import Family, Prior
from wiggleroom._families.glm import quadratic_prior


class Perceptrons(Family):
    types = (PerceptronClassifier, FeatureMapClassifier)

    def prior(self, model: Model) -> Prior | None:
        return quadratic_prior(model.alpha) if hasattr(model, "predict_proba") else None
