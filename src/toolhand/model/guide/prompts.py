"""The words of each step. They were chosen by measurement: see docs/local-models.md."""

from toolhand.messages.messages import Call, Message, Reply, Results, User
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
FITTING = "You check whether a tool fits a request. Answer Yes or No."
_GLIMPSE = 1500  # characters of a result, to choose the next call by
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


def going_on(request: str, results: list[tuple[Call, str]]) -> str:
    done = "\n".join(
        f"{call.name}({call.arguments[:_GLIMPSE]}) gave:\n{prompted.fenced(text[:_GLIMPSE])}"
        for call, text in results
    )
    return f"{request}\n\nAlready done:\n{done}\nMake the next call." if results else request


def answering(request: str, results: list[tuple[Call, str]], has_acted: bool) -> str:
    task = (
        "That has been done for me. Briefly give the outcome of my request"
        if has_acted
        else "Answer briefly, and include the exact values from this data"
    )
    data = prompted.as_data([(call.name, text) for call, text in results])
    return f"{data}\n\n{task}: {request}" if results else request


def recalling(messages: list[Message]) -> list[Message]:
    """Earlier turns, each prompt with the data that it was answered from, and with no call."""
    told: list[Message] = []
    results: list[tuple[Call, str]] = []
    for message in messages:
        if isinstance(message, Results):
            results += message.pairs
        elif isinstance(message, User) or not message.calls:
            if results and told and isinstance(prompt := told[-1], User):
                told[-1] = User(answering(prompt.text, results, has_acted=False))
            told.append(message)
            results = []
    return told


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
