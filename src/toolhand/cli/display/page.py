"""A timeline as one web page, with no script and nothing to fetch."""

from html import escape
from importlib import resources

from toolhand.cli.display.markdown import PARSER
from toolhand.cli.display.timeline import Entry
from toolhand.cli.display.words import duration

_FOLDED_OVER = 400  # characters


def page(name: str, total: str, steps: list[Entry]) -> str:
    turns: list[list[Entry]] = []
    for step in steps:
        if step.kind == "question" or not turns:
            turns.append([])
        turns[-1].append(step)
    style = resources.files("toolhand.cli.display").joinpath("page.css").read_text("utf-8")
    return (
        '<!doctype html>\n<html><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; '
        "style-src 'unsafe-inline'\">"
        f"<title>{escape(name)} · toolhand</title><style>{style}</style></head>\n"
        f"<body><h1>{escape(name)}</h1><p class=detail>{escape(total)}</p>\n"
        f"{''.join(map(_turn, turns))}</body></html>\n"
    )


def _turn(steps: list[Entry]) -> str:
    length = max(step.start + step.seconds for step in steps) or 1
    return f"<section>{''.join(_step(step, length) for step in steps)}</section>\n"


def _step(step: Entry, length: float) -> str:
    if step.kind == "question":
        return f"<h2>{escape(step.title)}</h2>"
    time = bar = ""
    if step.seconds:
        time = f"<span class=detail>{duration(step.seconds)}</span>"
        place = (
            f"margin-left:{min(step.start / length, 0.99):.2%};width:{step.seconds / length:.2%}"
        )
        bar = f'<div class=track><div class=bar style="{place}"></div></div>'
    return (
        f'<article class="{step.kind}"><header><b>{escape(step.title)}</b>{time}'
        f"<span class=detail>{escape(step.detail)}</span></header>{bar}"
        f"{''.join(_part(label, text) for label, text in step.parts.items())}</article>\n"
    )


def _part(label: str, text: str) -> str:
    if label in ("answer", "says"):
        return f"<div class={label}>{PARSER.render(text)}</div>"
    if len(text) > _FOLDED_OVER:
        summary = f"<summary>{label}, {len(text):,} characters</summary>"
        return f"<details>{summary}<pre>{escape(text)}</pre></details>"
    return f"<div class=part><span class=detail>{label}</span><pre>{escape(text)}</pre></div>"
