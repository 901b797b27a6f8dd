"""The words of each step. They were chosen by measurement: see docs/local-models.md."""

from toolhand.messages import CallResult, Message, Reply, User
from toolhand.wire import prompted
from toolhand.wire.encoding import Json

# Small models are trained to choose among tools, and not to decline. So each way to need no
# tool is offered as one.
DECOYS = {
    "answer_question": "(question: string): Use when asked a general knowledge or how-to question.",
    "small_talk": "(message: string): Use when the user says hello, thanks or goodbye.",
    "compose": "(topic: string): Use when asked for a poem, a joke or a translation.",
    "do_arithmetic": "(expression: string): Use when asked for a simple sum.",
}
FINISH = {"give_answer": "(answer: string): Use when nothing is left to do."}
UNDONE = "\n(The change could not be made.)"
FITTING = "You check whether a tool fits a request. Answer Yes or No."
_GLIMPSE, _END = 1500, 200  # characters of a result, to choose the next call by
_CALLING = (
    "You are an expert in composing functions. Make one or more calls to achieve the purpose: "
    "one call for each thing that is asked. Leave out optional (?) parameters that the user does "
    'not mention.\nFormat: [{"name": "func_name", "arguments": {"argument": "value"}}, ...]'
)
_VERDICTS = {
    ("get_river_length: Get the length of a river.", "How tall is Mount Everest?"): "No",
    ("get_calendar: Use when you need the user's schedule.", "Am I free on Friday?"): "Yes",
    (
        "get_profile: Use when you need to know who the user is.",
        "Who invented the telephone?",
    ): "No",
    (
        "convert_units: Convert a value from one unit to another.",
        "Convert 3 miles and 8 miles to km.",
    ): "Yes",
    (
        "square_perimeter: Calculate the perimeter of a square.",
        "What is the volume of a cube with side 3?",
    ): "No",
    ("rail.timetable: Look up departures.", "When does the next train to Leeds leave?"): "Yes",
}


def calling(functions: list[Json], decoys: dict[str, str], system: str) -> str:
    listed = [*map(prompted.signature, functions), *(f"- {n}{rest}" for n, rest in decoys.items())]
    return "\n".join([system, "", _CALLING, "<tools>", *listed, "</tools>"]).strip()


def going_on(request: str, results: list[CallResult]) -> str:
    done = "\n".join(
        f"{call.name}({call.arguments[:_GLIMPSE]}) gave:\n{prompted.fenced(_glimpse(text))}"
        for call, text, _ in results
    )
    return f"{request}\n\nAlready done:\n{done}\nMake the next call." if results else request


def _glimpse(text: str) -> str:
    """A long result's start, and its end, which is where a tool says how to get more."""
    return text if len(text) <= _GLIMPSE else f"{text[: _GLIMPSE - _END]}\n…\n{text[-_END:]}"


def without_calls(messages: list[Message]) -> list[Message]:
    return [m for m in messages if isinstance(m, User) or (isinstance(m, Reply) and not m.calls)]


def fitting(function: Json, request: str) -> list[Message]:
    def ask(tool: str, request: str) -> User:
        return User(f"Tool: {tool}\nRequest: {request}\nIs the request about what this tool does?")

    shown = [m for pair, verdict in _VERDICTS.items() for m in (ask(*pair), Reply(verdict))]
    return [*shown, ask(f"{function['name']}: {function.get('description', '')}", request)]


def translating(text: str) -> list[Message]:
    return [
        User('Translate into English: "a.csv 里有几行？"'),
        Reply('"How many lines are in a.csv?"'),
        User(f'Translate into English: "{text}"'),
    ]
