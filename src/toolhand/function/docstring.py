"""A tool's description, and its parameters', from a Google, NumPy, Sphinx or Chinese docstring."""

import re

lazy import docstring_parser

_HEADINGS = {
    "Args": "参数|参数说明|参数列表|输入参数|入参|输入",
    "Returns": "返回|返回值|返回结果|输出",
    "Raises": "异常|抛出",
    "Examples": "示例|例子",
}
_HEADING = re.compile(rf"({'|'.join([*_HEADINGS, *_HEADINGS.values()])})\s*[:：]\s*(.*)")
_ENTRY = re.compile(r"\s*(?:[-*•]\s+)?(\w+)\s*(?:[(（][^)）]*[)）])?\s*(?:[:：]|--?\s)\s*(.*)")


def read_docstring(text: str) -> tuple[str, dict[str, str]]:
    if "\n" not in text:
        return text, {}
    parsed = docstring_parser.parse(_as_google(text))
    gap = "\n\n" if parsed.blank_after_short_description else "\n"
    description = gap.join(filter(None, [parsed.short_description, parsed.long_description]))
    notes = {p.arg_name: " ".join(p.description.split()) for p in parsed.params if p.description}
    return description, notes


def _as_google(text: str) -> str:
    """Rewrite Chinese headings, full-width colons, bullets and missing indents."""
    lines, section, depth = [], "", None
    for line in text.splitlines():
        if heading := _HEADING.fullmatch(line):
            names = (k for k, v in _HEADINGS.items() if heading[1] in (k, *v.split("|")))
            section, depth, line = next(names), None, heading[2]
            lines += ["", f"{section}:"]
        elif re.fullmatch(r"[A-Z][\w ]+:", line):
            section = ""
        indent = len(line) - len(line.lstrip())
        if section == "Args" and (entry := _ENTRY.fullmatch(line)) and indent <= (depth or indent):
            depth, line = indent, f"    {entry[1]}: {entry[2]}"
        elif section == "Args" and (depth is None or not indent):
            line = "" if depth is None else f"        {line}"
        elif section and line:
            line = f"{'        ' if section == 'Args' else '    '}{line.strip()}"
        lines.append(line)
    # The parser takes its margin from the second line onwards.
    return "\n" + "\n".join(lines)
