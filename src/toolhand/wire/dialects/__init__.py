"""Calls written as text. Each family is one module that describes itself as a `Dialect`."""

from . import deepseek, gemma, glm, harmony, hermes, invoke, kimi, llama, mistral, qwen

# Where two bodies begin alike, the earlier one wins.
DIALECTS = [
    family.DIALECT
    for family in (hermes, qwen, invoke, deepseek, kimi, harmony, gemma, mistral, llama, glm)
]
