"""How endpoints differ, as data: each quirk, and the refusal that reveals it."""

import re
from enum import StrEnum, auto

from toolhand.wire.wording import BAD_SCHEMA


class Quirk(StrEnum):
    PROMPTED = auto()  # tools go in the prompt
    RESPONSES = auto()  # speak the Responses API
    MESSAGES = auto()  # speak Anthropic's API
    CHAT_ONLY = auto()  # speak neither, whatever the model's name suggests
    ALWAYS_REASONING = auto()  # every assistant message has reasoning_content
    NO_REASONING = auto()
    NO_SIGNATURES = auto()
    ALWAYS_SIGNATURE = auto()
    NO_STREAM_OPTIONS = auto()
    NO_STREAM = auto()
    ONLY_STREAM = auto()
    NO_STRICT = auto()
    NO_FORCED_CHOICE = auto()
    NO_PARALLEL_FIELD = auto()  # parallel_tool_calls is left out
    NO_SCHEMA = auto()  # a small model's steps are not constrained
    SHORT_IDS = auto()
    NO_USER_AFTER_TOOL = auto()
    ALTERNATING = auto()  # no two user messages in a row
    NO_SYSTEM = auto()
    ONE_SYSTEM = auto()  # a later system message goes as a user's
    NO_EFFORT = auto()  # reasoning_effort is left out
    NO_TOP_K = auto()
    NO_CACHE_MARKS = auto()  # in Anthropic's API
    NULL_CONTENT = auto()  # a message with only calls has null content, not ""
    NAMED_RESULTS = auto()
    MAX_COMPLETION_TOKENS = auto()
    MAX_TOKENS = auto()
    PLAIN_SCHEMAS = auto()  # only the commonest keywords, and safe property names
    FLAT_SCHEMAS = auto()  # plain, and what is not simple is a string of JSON
    SHORT_DESCRIPTIONS = auto()  # a tool's long description goes in the system message
    ONE_CALL_A_TURN = auto()  # in the history
    ASK_FOR_PARALLEL = auto()  # the model makes one call a turn unless parallel_tool_calls is sent
    RESERVED_SEARCH = auto()  # no tool may be named "search"
    SHORT_QUOTA = auto()  # insufficient_quota is a limit for each minute, not an empty account
    NO_IMAGES = auto()  # the model cannot see, and is told so in place of each image
    BAD_EARLIER_IMAGE = auto()  # only the latest images are sent
    BAD_IMAGE = auto()  # one of this request's images is refused, so none is sent


Quirks = frozenset[Quirk]

_REFUSED = (
    r"(?:unsupported|not (?:currently )?(?:support|permit|allow)|unknown|unrecogni[sz]ed"
    r"|unexpected|extra_forbidden|extra inputs|additional propert|不支持)"
)


def _refuses(field: str) -> str:
    return rf"(?:{field}).{{0,120}}{_REFUSED}|{_REFUSED}.{{0,120}}(?:{field})"


# A refusal that seems to be of a tool's schema. One that gives no reason at all often is.
_SCHEMA = (
    # A parameter may have one of these two names.
    r"\A(?:(?!.*(?:response_format|output_config))|(?=.*(?:tool|function)))"
    rf".*(?:{BAD_SCHEMA}|schema|unsupported.keyword|\$ref\b|\b(?:any|one|all)_?Of\b"
    r"|\btools?\.function|function\W+parameters|property (?:key|name)|tool names?\b"  # Ollama
    r"|(?:tool|function) (?:definition|parameters)|(?:工具|函数).{0,8}(?:参数|定义)"
    r"|grammar|generate parser|pattern must)"  # llama.cpp, LM Studio, xAI
    r"|\A(?:Provider returned error: )?(?:Request contains an invalid argument"  # Gemini
    r"|Improperly formed request"  # Bedrock
    r"|(?:Invalid API parameter|API ?调用参数有误)[^:\n]*)\n"  # GLM
)
_IMAGES = r"(?:images?|image_url|vision|multi-?modal)\b"
_CANNOT_SEE = (
    rf"(?:not|n't) (?:currently )?(?:support|accept) \W?{_IMAGES}"  # Ollama, LM Studio
    r"(?! (?:format|type|size|url|of|over|larger|with))"
    rf"|(?<!of )(?<!this ){_IMAGES}\W?(?: inputs?| content)? (?:is |are )?not (?:support|enabled)"
    r"|that support image input|not an? (?:multi-?modal|vision|VLM)"  # OpenRouter, vLLM
    r"|image_url is only supported|unknown variant\W+image_url"  # OpenAI, DeepSeek
    r"|content\W* must be a string|required for image input"  # Groq, Ollama
    r"|不支持.{0,4}(?:图片|图像|多模态)(?!格式|类型)"
)
_ABOUT_AN_IMAGE = r"\bimages?\b|image_url|图片|图像"

# The first match that changes the request is tried, so narrow patterns come first.
_SIGNS = {
    Quirk.NO_IMAGES: _CANNOT_SEE,
    Quirk.RESPONSES: r"v1/responses|responses api",  # OpenAI
    Quirk.RESERVED_SEARCH: r"tool names?.{0,40}not allowed.{0,20}search",  # DashScope
    Quirk.ALWAYS_REASONING: r"reasoning_content.{0,60}(?:passed back|missing|required)"
    r"|missing.{0,20}reasoning_content",  # DeepSeek, Kimi
    Quirk.ALWAYS_SIGNATURE: r"missing.{0,20}thought_signature",  # Gemini
    Quirk.NO_STREAM_OPTIONS: r"stream_options|include_usage",  # Mistral, Azure
    Quirk.NO_SIGNATURES: _refuses("reasoning_details|extra_content")
    + r"|signature\W* in \W*thinking|thinking\W* blocks?.{0,80}(?:modified|different)",  # Claude
    Quirk.NO_TOP_K: r"\btop_k\b",
    Quirk.NO_CACHE_MARKS: r"cache_control",
    Quirk.NO_EFFORT: r"effort|adaptive|thinking\.type|(?:not|n't) support\w* think|think value",
    Quirk.NO_REASONING: _refuses(r"reasoning_content|\breasoning\b")  # Groq, Cerebras
    + r"|reasoning_content.{0,40}(?:remove|input)",
    Quirk.NO_STRICT: rf"\bstrict\b|{_SCHEMA}",  # Bedrock; DeepSeek, unless every tool is strict
    Quirk.ONE_CALL_A_TURN: r"(?:single|only (?:\w+ )?one) (?:tool|function)[ _-]?call"  # Llama 3
    r"|one (?:tool|function)[ _-]?call (?:at a time|per|is)|at most (?:one|1) (?:tool|function)|"
    + _refuses(r"(?:multiple|more than one|parallel) (?:tool|function)[ _-]?call"),  # Databricks
    Quirk.SHORT_DESCRIPTIONS: r"description.{0,80}(?:too long|max\w* length|at most|exceed)"
    r"|too long.{0,40}description",  # Azure
    Quirk.SHORT_IDS: r"length of 9|9 alphanumeric|length 9"  # Mistral's templates
    r"|(?:tool_calls?|tool_use|call_id).{0,20}id.{0,60}(?:too long|match pattern)",
    Quirk.NO_USER_AFTER_TOOL: r"role \W*user\W* after role \W*tool",  # Mistral
    Quirk.ONE_SYSTEM: r"system\W* (?:role|message|prompt).{0,60}(?:beginning|first|start)"  # Qwen
    r"|(?:one|single|multiple) system|role \W*system\W* after|unexpected (?:message )?role\W*\n",
    Quirk.NO_SYSTEM: r"system (?:role|messages?|prompts?) (?:is |are )?not (?:support|allow)"
    r"|developer instruction is not enabled|does not support \W*system",  # Gemma, o1-mini
    Quirk.ALTERNATING: r"roles must alternate|successive user",
    Quirk.NULL_CONTENT: r"content.{0,60}(?:non-empty|(?:not be|is) empty|at least 1 char)",
    Quirk.NAMED_RESULTS: r"function_response\.name|tool.{0,30}\bname\b.{0,20}(?:required|missing)",
    Quirk.MAX_COMPLETION_TOKENS: r"use \W*max_completion_tokens",  # OpenAI
    Quirk.MAX_TOKENS: _refuses("max_completion_tokens"),  # Mistral
    Quirk.NO_FORCED_CHOICE: r"(?:support|invalid|incompatible|may not).{0,30}tool_choice"  # Claude
    r"|tool_choice.{0,60}(?:incompatible|not compatible|must be|only)|"  # Kimi, GLM
    + _refuses("tool[_ ]choice"),
    Quirk.NO_PARALLEL_FIELD: r"parallel[ _](?:tool|function)[ _]?call",
    Quirk.NO_SCHEMA: r"response_format|json_schema|grammar|output_config.format",
    Quirk.ONLY_STREAM: r"only supports? stream|false for non-streaming"
    r"|stream must be (?:set to )?true",
    Quirk.NO_STREAM: _refuses(r"\bstream(?:ing)?\b") + r"|cannot use tools with stream",
    Quirk.PLAIN_SCHEMAS: _SCHEMA,
    Quirk.FLAT_SCHEMAS: _SCHEMA,
    Quirk.PROMPTED: r"enable-auto-tool-choice|--jinja|support tool use|"  # vLLM, llama.cpp
    + _refuses(r"\btools\b|tool[ _](?:use|call)|function[ _]?call|工具调用|函数调用")
    + rf"|function calling is not enabled|{_SCHEMA}",
    # A damaged or oversized image stays in the history, and must not end the conversation.
    Quirk.BAD_EARLIER_IMAGE: _ABOUT_AN_IMAGE,
    Quirk.BAD_IMAGE: _ABOUT_AN_IMAGE,
}
_PART_OF_A_TOOL = rf"{_SCHEMA}|parallel|multiple|parameters|properties|keyword|function\W+name"


def has_plainer_schemas(quirks: Quirks) -> bool:
    """Whether tools are sent in a plainer form. A prompt can hold any schema as it is."""
    is_plainer = Quirk.PLAIN_SCHEMAS in quirks or Quirk.FLAT_SCHEMAS in quirks
    return is_plainer and Quirk.PROMPTED not in quirks


def revealed_by(refusal: str) -> list[Quirk]:
    """The quirks that a refusal's words suggest."""
    return [quirk for quirk, sign in _SIGNS.items() if re.search(sign, refusal, re.I | re.S)]


def points_into_tools(refusal: str) -> bool:
    """Whether a refusal names a part of a tool, and so says nothing of other tools."""
    return bool(re.search(_PART_OF_A_TOOL, refusal, re.I | re.S))
