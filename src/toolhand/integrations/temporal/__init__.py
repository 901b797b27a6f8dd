"""The same agent on Temporal: `serve` is a worker, and `Workers` sends it conversations."""

from toolhand.errors import require_extra
lazy from toolhand.integrations.temporal.client import Workers
lazy from toolhand.integrations.temporal.payloads import Outcome
lazy from toolhand.integrations.temporal.worker import serve

require_extra("temporal", "temporalio", "Temporal")

__all__ = ["Outcome", "Workers", "serve"]
