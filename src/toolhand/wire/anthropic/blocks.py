"""The content blocks of Anthropic's Messages API, each to and from its form in chat."""

from toolhand.messages import Call
from toolhand.wire.encoding import Json, as_object
from toolhand.wire.images import text_part

NO_SIGNATURE = "toolhand"  # on the thinking that we give a client, since the API requires one


def write_content(content: str | list[Json]) -> list[Json]:
    """Chat's content as blocks. The API refuses a text that is blank."""
    blocks = [text_part(content)] if isinstance(content, str) else map(_write_part, content)
    return [block for block in blocks if block["type"] != "text" or block["text"].strip()]


def write_call(call: Call, id: str, name: str) -> Json:
    return {"type": "tool_use", "id": id, "name": name, "input": as_object(call)}


def _write_part(part: Json) -> Json:
    if part["type"] == "text":
        return text_part(part["text"])
    if isinstance(image := part.get("image_url"), dict):
        return {"type": "image", "source": _write_source(image["url"])}
    if isinstance(file := part.get("file"), dict) and "file_data" in file:
        return {"type": "document", "source": _write_source(file["file_data"])}
    return part


def read_block(block: Json) -> Json:
    """A block as a part of chat's content, without the cache mark that a client moves about."""
    source = block.get("source")
    match block["type"], isinstance(source, dict) and source["type"]:
        case "text", _:
            return text_part(block["text"])
        case "image", "base64" | "url":
            return {"type": "image_url", "image_url": {"url": _read_source(block["source"])}}
        case "document", "text":
            return text_part(block["source"]["data"])
        case "document", "base64":
            name = block.get("title") or "document.pdf"
            file = {"filename": name, "file_data": _read_source(block["source"])}
            return {"type": "file", "file": file}
        case "tool_reference", _:
            return text_part(f"{block['tool_name']} can now be called.")
        case "search_result", _:
            texts = [part["text"] for part in block["content"]]
            return text_part("\n".join([block["title"], block["source"], *texts]))
    return {key: value for key, value in block.items() if key != "cache_control"}


def _write_source(url: str) -> Json:
    if not url.startswith("data:"):
        return {"type": "url", "url": url}
    head, _, data = url.removeprefix("data:").partition(",")
    return {"type": "base64", "media_type": head.partition(";")[0], "data": data}


def _read_source(source: Json) -> str:
    if source["type"] == "url":
        return str(source["url"])
    return f"data:{source['media_type']};base64,{source['data']}"
