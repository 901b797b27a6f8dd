"""The content blocks of Anthropic's Messages API, each to and from its form in chat."""

from toolhand.messages import Call
from toolhand.wire.encoding import Json, as_object
from toolhand.wire.images import text_part

NO_SIGNATURE = "toolhand"  # on the thinking that we give a client, since the API requires one
SYSTEM_CACHE = "system_cache_control"  # a field of ours, for a mark that outlasts the history's
THINKING = ("thinking", "redacted_thinking")


def write_content(content: str | list[Json]) -> list[Json]:
    """Chat's content as blocks. The API refuses a text that is blank."""
    blocks = [text_part(content)] if isinstance(content, str) else map(_write_part, content)
    return [block for block in blocks if block["type"] != "text" or block["text"].strip()]


def write_call(call: Call, id: str, name: str) -> Json:
    return {"type": "tool_use", "id": id, "name": name, "input": as_object(call)}


def output_of(blocks: list[Json]) -> Json:
    """What a reply's text and calls leave out: its thinking, and any layout but the usual one."""
    thinking = [block for block in blocks if block["type"] in THINKING]
    layout = list(map(_place_of, blocks))
    kinds = [place["type"] for place in layout]
    is_usual = kinds == sorted(kinds, key=["thinking", "text", "tool_use"].index)
    is_usual &= kinds.count("text") < 2 and not any("citations" in place for place in layout)
    output = {"thinking": thinking, "layout": [] if is_usual else layout}
    return {key: value for key, value in output.items() if value}


def _place_of(block: Json) -> Json:
    if block["type"] != "text":
        return {"type": "thinking" if block["type"] in THINKING else "tool_use"}
    cited = {"citations": block["citations"]} if block.get("citations") else {}
    return {"type": "text", "length": len(block["text"]), **cited}


def arranged(output: Json, text: str, calls: list[Json]) -> list[Json]:
    """A reply's blocks: as `output_of` found them, unless the reply has been changed since."""
    thinking, layout = output.get("thinking", []), output.get("layout", [])
    kinds = [place["type"] for place in layout]
    length = sum(place.get("length", 0) for place in layout)
    sizes = kinds.count("thinking"), length, kinds.count("tool_use")
    if sizes != (len(thinking), len(text), len(calls)):
        return [*thinking, *([text_part(text)] if text else []), *calls]
    blocks, others, at = [], {"thinking": iter(thinking), "tool_use": iter(calls)}, 0
    for place in layout:
        if place["type"] != "text":
            blocks.append(next(others[place["type"]]))
        elif place["length"]:
            cited = {"citations": place["citations"]} if "citations" in place else {}
            blocks.append(text_part(text[at : at + place["length"]]) | cited)
            at += place["length"]
    return blocks


def without_blanks(blocks: list[Json]) -> list[Json]:
    """The blocks with each blank text, which the API refuses, joined to the next text."""
    kept, blank = [], ""
    for block in blocks:
        if block["type"] != "text":
            kept.append(block)
        elif block["text"].strip():
            kept.append(block | {"text": blank + block["text"]})
            blank = ""
        else:
            blank += block["text"]
    return kept


def unmarked(block: Json) -> Json:
    """A block without the cache mark that a client moves about."""
    return {key: value for key, value in block.items() if key != "cache_control"}


def _write_part(part: Json) -> Json:
    if part["type"] == "text":
        return text_part(part["text"])
    if isinstance(image := part.get("image_url"), dict):
        return {"type": "image", "source": _write_source(image["url"])}
    if isinstance(file := part.get("file"), dict) and "file_data" in file:
        return {"type": "document", "source": _write_source(file["file_data"])}
    return part


def read_block(block: Json) -> list[Json]:
    """A block as parts of chat's content. A document's title and context go before it."""
    notes = ("title", "context") if block["type"] == "document" else ()
    told = [f"Document's {name}: {block[name]}" for name in notes if block.get(name)]
    return [*map(text_part, told), _read_part(block)]


def _read_part(block: Json) -> Json:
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
    return unmarked(block)


def _write_source(url: str) -> Json:
    if not url.startswith("data:"):
        return {"type": "url", "url": url}
    head, _, data = url.removeprefix("data:").partition(",")
    return {"type": "base64", "media_type": head.partition(";")[0], "data": data}


def _read_source(source: Json) -> str:
    if source["type"] == "url":
        return str(source["url"])
    return f"data:{source['media_type']};base64,{source['data']}"
