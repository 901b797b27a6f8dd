"""The request for an answer in words: the data and the question, with no call in view to copy.

A small model repeats any instruction that stands beside the question. So the instruction is in
the system message, and an example shows the form and the language.
"""

import re
from dataclasses import replace
from typing import Literal

from toolhand.messages import (
    Call,
    CallResult,
    Message,
    Reply,
    Request,
    ToolResults,
    Transcript,
    User,
)
from toolhand.model.guide import addresses
from toolhand.model.guide.evidence import Evidence, file_of, values_of
from toolhand.support.lenient import dumps
from toolhand.support.values import leaves
from toolhand.wire import prompted
from toolhand.wire.encoding import user_text

type Outcome = Literal["found", "done", "undone", "denied"]

_TASKS: dict[Outcome, str] = {
    "found": "Answer in {language}, in {length}, with the values.",
    "done": "The request has been done. Confirm it briefly in {language}.",
    "undone": "The change could not be completed. Say so briefly in {language}.",
    "denied": "The user denied a call, so it was not done. Say so briefly in {language}.",
}
_EXAMPLE_RESULTS: dict[Outcome, tuple[str, str]] = {
    "found": ("Emma", '{"year":1815,"pages":474}'),
    "done": ("Emma", "OK"),
    "undone": ("Emma", "On loan."),
    "denied": ("Emma", "Denied."),
}
_ENGLISH: dict[Outcome, tuple[str, str]] = {
    "found": ("How long is Emma?", "Emma has 474 pages."),
    "done": ("Reserve Emma", "I have reserved Emma."),
    "undone": ("Reserve Emma", "Sorry, I could not reserve Emma."),
    "denied": ("Reserve Emma", "I did not reserve Emma."),
}
_CHINESE: dict[Outcome, tuple[str, str]] = {
    "found": ("Emma 有多少页？", "Emma 有 474 页。"),
    "done": ("预约 Emma", "已经为你预约了 Emma。"),
    "undone": ("预约 Emma", "抱歉，没能预约 Emma。"),
    "denied": ("预约 Emma", "没有预约 Emma。"),
}
_KNOWN_IN_CHINESE: list[Message] = [
    User("Who wrote Emma?\nEmma 是谁写的？"),
    Reply("是简·奥斯汀写的。"),
]
_SHORT_DATA = 500  # characters; with less to tell, a model pads its answer
_MOST_SUBJECTS, _LONGEST_SUBJECT = 3, 80
_HAN, _LATIN_WORD = re.compile(r"[\u4e00-\u9fff]"), re.compile("[A-Za-z]+")
_NOT_FOR_CHINESE = re.compile(
    r"[\u3040-\u30ff\uac00-\ud7af]|英[文语]|翻译"
)  # kana, hangul, or asked


def in_words(
    request: Request, evidence: Evidence, results: list[CallResult], is_undone: bool = False
) -> Request:
    """The request with its results as data, and with what to say and in which language."""
    prompt, outcome = evidence.prompt, _outcome(results, request, is_undone)
    is_chinese = _is_chinese(prompt.text[prompt.attached :])
    if evidence.translation:  # it knows more, and reads better, in English
        prompt = User(f"{evidence.translation}\n{user_text(prompt)}")
    messages = conversation(evidence.earlier, prompt, _without_pointers(results))
    task = "Answer briefly in Chinese." if is_chinese else ""
    if results:
        is_long = sum(len(result.text) for result in results) > _SHORT_DATA
        task = _TASKS[outcome].format(
            language="Chinese" if is_chinese else "the user's language",
            length="a few sentences at most" if is_long else "one short sentence",
        )
        question, answer = (_CHINESE if is_chinese else _ENGLISH)[outcome]
        if evidence.translation and is_chinese:
            question = f"{_ENGLISH[outcome][0]}\n{question}"
        data = _labelled(*_EXAMPLE_RESULTS[outcome])
        messages = [User(f"{data}\n\n{question}"), Reply(answer), *messages]
    elif evidence.translation and is_chinese:
        messages[:0] = _KNOWN_IN_CHINESE
    system = f"{request.system}\n\n{task}".strip()
    return replace(request, transcript=Transcript(messages), system=system)


def conversation(earlier: list[Message], prompt: User, results: list[CallResult]) -> list[Message]:
    """The conversation with no call in it: each prompt stands beside its results."""
    told: list[Message] = []
    found: list[CallResult] = []
    for message in earlier:
        if isinstance(message, ToolResults):
            found += message.entries
        elif isinstance(message, User) or not message.calls:
            if told and isinstance(told[-1], User):
                told[-1] = _with_results(told[-1], found)
            told.append(message)
            found = []
    return [*told, _with_results(prompt, results)]


def _without_pointers(results: list[CallResult]) -> list[CallResult]:
    """The results, less a file's lines that led to another file. They are taken for the answer."""
    kept = []
    for position, result in enumerate(results):
        later = (r for r in results[position + 1 :] if r.call.name == result.call.name)
        followed = [file for r in later if r.outcome == "done" and (file := file_of(r.call))]
        lines = result.text.splitlines(keepends=True)
        text = "".join(line for line in lines if not any(file in line for file in followed))
        kept.append(result._replace(text=text))
    return [
        result for result, whole in zip(kept, results, strict=True) if result.text or not whole.text
    ]


def _with_results(prompt: User, results: list[CallResult]) -> User:
    data = "\n\n".join(dict.fromkeys(_labelled(_subject(call), text) for call, text, _ in results))
    return User(f"{data}\n\n{user_text(prompt)}") if results else prompt


def _labelled(subject: str, text: str) -> str:
    return f"{subject}:\n{prompted.fenced(text)}"


def _subject(call: Call) -> str:
    """What a result is about. Given the tool's name, a model talks of the tool."""
    values = (dumps(value).strip('"') for value in leaves(values_of(call)))
    short = [value for value in values if 0 < len(value) <= _LONGEST_SUBJECT and "<" not in value]
    return ", ".join(short[:_MOST_SUBJECTS]) or call.name.replace("_", " ")


def _outcome(results: list[CallResult], request: Request, is_undone: bool) -> Outcome:
    if any(result.outcome == "denied" for result in results):
        return "denied"
    changes = {result.outcome for result in results if result.call.name not in request.reads}
    if is_undone or (changes and changes <= {"failed", "refused"}):
        return "undone"
    return "done" if changes == {"done"} and results[-1].outcome == "done" else "found"


def _is_chinese(text: str) -> bool:
    for address in addresses.written_in(text):
        text = text.replace(address, " ") if address.isascii() else text
    is_mostly_han = len(_HAN.findall(text)) > len(_LATIN_WORD.findall(text))
    return is_mostly_han and not _NOT_FOR_CHINESE.search(text)
