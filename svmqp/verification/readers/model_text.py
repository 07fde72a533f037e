from svmqp.model.exchange.text import ModelText

__all__ = ["ModelText"]
