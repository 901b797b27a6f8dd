"""The pieces of the Responses API that go both ways, each to and from its form in chat."""

from typing import Any

from toolhand.wire.encoding import Json
from toolhand.wire.images import text_part

# Chat's fields, with the group and the key that each has here.
NESTED = {
    "reasoning_effort": ("reasoning", "effort"),
    "verbosity": ("text", "verbosity"),
    "response_format": ("text", "format"),
}


def write_content(content: str | list[Json]) -> str | list[Json]:
    return content if isinstance(content, str) else list(map(_write_part, content))


def read_content(content: Any) -> Any:
    return list(map(_read_part, content)) if isinstance(content, list) else content


def _write_part(part: Json) -> Json:
    if part["type"] == "text":
        return {"type": "input_text", "text": part["text"]}
    if isinstance(image := part.get("image_url"), dict):
        url, detail = image.get("url"), image.get("detail", "auto")
        return {"type": "input_image", "image_url": url, "detail": detail}
    if isinstance(file := part.get("file"), dict):
        return {"type": "input_file", **file}
    return part


def _read_part(part: Json) -> Json:
    match part["type"]:
        case "input_text" | "output_text" | "text":
            return text_part(part["text"])
        case "refusal":
            return text_part(part["refusal"])
        case "input_image" if url := part.get("image_url"):
            detail = {"detail": part["detail"]} if part.get("detail") in ("low", "high") else {}
            return {"type": "image_url", "image_url": {"url": url, **detail}}
        case "input_file":
            return {"type": "file", "file": {key: part[key] for key in part if key != "type"}}
    return part
