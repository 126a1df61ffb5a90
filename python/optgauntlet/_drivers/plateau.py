"""The loss that a plateau scheduler is shown."""


def positive_loss(loss: float) -> float:
    """Rises with the loss but stays above 0, where a relative threshold has its usual meaning."""
    return 1 + loss if loss >= 0 else 1 / (1 - loss)
