"""The same agent on Temporal: `serve` is a worker, and `Workers` sends it conversations."""

import importlib.util

from toolhand.errors import MissingExtra

if not importlib.util.find_spec("temporalio"):
    raise MissingExtra("Temporal", "temporal")

from toolhand.integrations.temporal.client import Workers
from toolhand.integrations.temporal.payloads import Outcome
from toolhand.integrations.temporal.worker import serve

__all__ = ["Outcome", "Workers", "serve"]
