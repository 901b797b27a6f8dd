"""Calls and reasoning written as text. Each family of models describes itself as a `Dialect`."""

from . import elements, glm, harmony, hermes, invoke, llama, qwen, tokens

# Where two bodies begin alike, the earlier one wins.
DIALECTS = [
    hermes.DIALECT,
    qwen.DIALECT,
    invoke.DIALECT,
    invoke.KIMI_K3,
    harmony.DIALECT,
    harmony.MUSE,
    *tokens.DIALECTS,
    llama.DIALECT,
    glm.DIALECT,
    elements.DIALECT,
]
