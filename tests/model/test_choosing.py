import pytest

from toolhand import UsageError
from toolhand.model.endpoint import locate

DEEPSEEK, OPENAI, OTHER = (
    "https://api.deepseek.com",
    "https://api.openai.com/v1",
    "http://other.invalid",
)
D_KEY, D_URL, O_KEY, O_URL = (
    "DEEPSEEK_API_KEY",
    "DEEPSEEK_BASE_URL",
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
)


@pytest.mark.parametrize(
    ("name", "url", "shell", "file", "expected"),
    [
        (None, None, {}, {}, ("", "", "")),
        (None, None, {D_KEY: "k"}, {}, ("deepseek-flash", DEEPSEEK, "k")),
        (None, None, {}, {D_KEY: "k", D_URL: OTHER, "MODEL": "m"}, ("m", OTHER, "k")),
        (None, None, {D_KEY: "d", O_KEY: "o", "MODEL": "gpt-5.4"}, {}, ("gpt-5.4", OPENAI, "o")),
        (None, None, {O_KEY: "o", O_URL: OTHER, "OPENAI_MODEL_NAME": "m"}, {}, ("m", OTHER, "o")),
        (None, None, {O_KEY: "o", O_URL: DEEPSEEK, "MODEL": "deepseek-flash"}, {}, ("deepseek-flash", DEEPSEEK, "o")),
        ("ollama:qwen3:8b", None, {O_KEY: "o"}, {}, ("qwen3:8b", "http://localhost:11434/v1", "")),
        ("mistral:7b", OTHER, {"MISTRAL_API_KEY": "k"}, {}, ("mistral:7b", OTHER, "")),
        ("local:a/b", None, {D_KEY: "k"}, {}, ("a/b", "", "")),
        ("m", DEEPSEEK + "/beta", {D_KEY: "k"}, {}, ("m", DEEPSEEK + "/beta", "k")),
        ("m", OTHER, {"TOOLHAND_API_KEY": "t", O_KEY: "o"}, {}, ("m", OTHER, "t")),
        # A key never follows a URL that was set somewhere else.
        ("deepseek:m", OTHER, {D_KEY: "k"}, {}, ("m", OTHER, "")),
        (None, None, {D_KEY: "k"}, {D_URL: OTHER}, ("deepseek-flash", OTHER, "")),
        (None, None, {D_KEY: "k"}, {D_URL: OTHER, D_KEY: "f"}, ("deepseek-flash", OTHER, "f")),
        (None, None, {D_KEY: "k"}, {D_URL: DEEPSEEK + "/v1"}, ("deepseek-flash", DEEPSEEK + "/v1", "k")),
        (None, None, {D_KEY: "k"}, {D_URL: DEEPSEEK + ".other.invalid"}, ("deepseek-flash", DEEPSEEK + ".other.invalid", "")),
        (None, None, {D_KEY: "k"}, {D_URL: "http://api.deepseek.com"}, ("deepseek-flash", "http://api.deepseek.com", "")),
        (None, None, {O_KEY: "o", "TOOLHAND_API_KEY": "t"}, {O_URL: DEEPSEEK, "MODEL": "m"}, ("m", DEEPSEEK, "")),
    ],
)  # fmt: skip
def test_model_url_and_key(name, url, shell, file, expected):
    endpoint = locate(name, url, None, shell, file)
    assert (endpoint.model, endpoint.url, endpoint.key) == expected


@pytest.mark.parametrize(
    ("name", "shell", "advice"),
    [
        ("deepseek:x", {}, D_KEY),
        ("mystery", {}, "PROVIDER:mystery"),
        (None, {"GROQ_API_KEY": "k"}, "groq:NAME"),
    ],
)
def test_what_is_missing_is_named(name, shell, advice):
    with pytest.raises(UsageError, match=advice):
        locate(name, None, None, shell)
