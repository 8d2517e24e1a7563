"""What losses and settings are called in text and in plots."""

from wiggleroom._core.types import Setting

_LOSSES = {
    "squared": "mean squared error",
    "absolute": "mean absolute error",
    "poisson": "mean Poisson deviance",
    "zero_one": "error rate",
    "log_loss": "log loss",
    "brier": "Brier score",
    "roc_auc": "1 - AUC",
}


def loss_name(loss: str) -> str:
    return _LOSSES.get(loss, loss)


def capital(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters alone."""
    return text[:1].upper() + text[1:]


def setting_text(setting: Setting) -> str:
    """Parameters by their own names, without the steps that lead to them."""
    return ", ".join(
        f"{name.rpartition('__')[2]}={f'{value:g}' if isinstance(value, float) else value}"
        for name, value in setting.items()
    )


def deviance_name(likelihood: str | None) -> str:
    """What Cp and GCV are measured in, under this likelihood."""
    names = {"poisson": "mean Poisson deviance", "categorical": "mean deviance, which is twice the log loss"}
    return names.get(likelihood or "", loss_name("squared"))
