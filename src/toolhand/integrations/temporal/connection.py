"""Connects to Temporal. Its own TEMPORAL_* variables give the namespace, key and certificates."""

from dataclasses import replace
from typing import Any

from temporalio.client import Client
from temporalio.converter import DataConverter
from temporalio.envconfig import ClientConfig

from toolhand.errors import EndpointError
from toolhand.integrations.temporal.payloads import Converter

QUEUE = "toolhand"


async def connect(address: str, options: dict[str, Any]) -> Client:
    settings: Any = {**ClientConfig.load_client_connect_config(), **options, "target_host": address}
    # The user's converter may bring a codec that encrypts.
    converter = settings.get("data_converter", DataConverter.default)
    settings["data_converter"] = replace(converter, payload_converter_class=Converter)
    try:
        return await Client.connect(**settings)
    except RuntimeError, ValueError:
        raise EndpointError(
            f"Cannot reach Temporal at {address}. Check that it is HOST:PORT, that the server "
            "is running (`temporal server start-dev`), and any TEMPORAL_* settings."
        ) from None
