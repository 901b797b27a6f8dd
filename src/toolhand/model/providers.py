"""The providers that can be named as `provider:model`."""

import re
from typing import NamedTuple

from toolhand.support.patterns import compile_on_use
from toolhand.wire.quirks import Quirk

LOCAL = "local:"  # before the name of an embedded model


class Provider(NamedTuple):
    name: str
    url: str
    prefix: str  # of its variables: PREFIX_API_KEY and PREFIX_BASE_URL
    default: str = ""  # the model, when only a key is set
    family: str = ""  # how its own models' names begin
    prices: str | None = None  # its id in genai-prices
    quirks: tuple[Quirk, ...] = ()

    @property
    def is_hosted(self) -> bool:
        return self.url.startswith("https")


_THINKS = (Quirk.ALWAYS_REASONING, Quirk.MAX_TOKENS)
_MISTRAL = (
    Quirk.SHORT_IDS,
    Quirk.NO_USER_AFTER_TOOL,
    Quirk.NO_STREAM_OPTIONS,
    Quirk.NO_REASONING,
    Quirk.MAX_TOKENS,
)
_QWEN = (Quirk.ASK_FOR_PARALLEL, Quirk.SHORT_QUOTA, Quirk.RESERVED_SEARCH)
_GOOGLE = "https://generativelanguage.googleapis.com/v1beta/openai"
_ALIBABA = "https://dashscope{}.aliyuncs.com/compatible-mode/v1"

# When several keys are set and no model is named, the earliest wins.
# fmt: off
PROVIDERS = {provider.name: provider for provider in [
    Provider("deepseek", "https://api.deepseek.com", "DEEPSEEK", "deepseek-flash", "deepseek-",
             "deepseek", _THINKS),
    Provider("openai", "https://api.openai.com/v1", "OPENAI", "gpt-5.4-mini", r"gpt-|o\d",
             "openai", (Quirk.NO_REASONING,)),
    Provider("qwen", _ALIBABA.format(""), "DASHSCOPE", "qwen-plus", "qwen|qwq", quirks=_QWEN),
    Provider("qwen-intl", _ALIBABA.format("-intl"), "DASHSCOPE", "qwen-plus", quirks=_QWEN),
    Provider("kimi", "https://api.moonshot.ai/v1", "MOONSHOT", "kimi-k3", "kimi-|moonshot-",
             "moonshotai"),
    Provider("kimi-cn", "https://api.moonshot.cn/v1", "MOONSHOT", "kimi-k3"),
    Provider("glm", "https://api.z.ai/api/paas/v4", "ZAI", "glm-5.3", "glm-", "zai",
             (Quirk.MAX_TOKENS,)),
    Provider("zhipu", "https://open.bigmodel.cn/api/paas/v4", "ZHIPUAI", "glm-5.3", "glm-",
             "zhipuai", (Quirk.MAX_TOKENS,)),
    Provider("mistral", "https://api.mistral.ai/v1", "MISTRAL", "mistral-large-latest",
             "m[ia].*stral-", "mistral", _MISTRAL),
    Provider("siliconflow", "https://api.siliconflow.cn/v1", "SILICONFLOW"),
    Provider("openrouter", "https://openrouter.ai/api/v1", "OPENROUTER", prices="openrouter"),
    Provider("gemini", _GOOGLE, "GEMINI", family="gemini-", prices="google"),
    Provider("anthropic", "https://api.anthropic.com/v1", "ANTHROPIC", family="claude-",
             prices="anthropic", quirks=(Quirk.MESSAGES,)),
    Provider("groq", "https://api.groq.com/openai/v1", "GROQ", prices="groq",
             quirks=(Quirk.NO_REASONING,)),
    Provider("ollama", "http://localhost:11434/v1", "OLLAMA",
             quirks=(Quirk.MAX_TOKENS, Quirk.ONE_SYSTEM)),
    Provider("llamacpp", "http://localhost:9931/v1", "LLAMACPP"),
    Provider("vllm", "http://localhost:8000/v1", "VLLM"),
]}
# fmt: on

# OpenAI's models that refuse tools on chat completions while they reason.
NEEDS_RESPONSES = compile_on_use(r"gpt-(?:5\.[5-9]|[6-9])|(?:gpt-|o\d).*\bpro\b")
# Hosted models that take only text. Most providers have models of both kinds.
TEXT_ONLY = compile_on_use(
    r"(?:[\w-]+/)?(?:deepseek-v4-pro|glm-(?:4\.[5-7]|5|5\.[12])(?:-air)?|gpt-3\.5.*|gpt-oss.*"
    r"|o[13]-mini.*|qwq.*)",
    re.I,
)
_OLLAMA_TAG = compile_on_use(r"latest$|instruct|text$|chat$|v?\d")


def split(name: str) -> tuple[Provider | None, str]:
    """Take the provider off a model's name. `mistral:7b` is an Ollama tag, and has none."""
    prefix, colon, rest = name.partition(":")
    if (
        colon
        and prefix in PROVIDERS
        and not (prefix in ("mistral", "qwen") and _OLLAMA_TAG.match(rest))
    ):
        return PROVIDERS[prefix], rest
    return None, name


def names_its_provider(name: str) -> bool:
    return bool(split(name)[0]) or name.startswith(LOCAL)


def owner(url: str) -> Provider | None:
    """The provider whose own address this is."""
    origin = url.lower().split("/")[:3]
    return next((p for p in PROVIDERS.values() if p.url.split("/")[:3] == origin), None)
