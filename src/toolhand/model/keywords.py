"""Tells request fields from keywords that were meant for toolhand, which must not be sent."""

import functools
import re
from typing import Any
lazy import difflib

import msgspec

from toolhand.errors import UsageError
from toolhand.support.patterns import compile_on_use

# Fields that toolhand fills in itself, and so refuses even in `extra_body`.
_RESERVED = {
    "model": "name it in Agent(…) or Model(…)",
    "messages": "use a Session",
    "tools": "pass them to Agent(tools=…)",
    "stream": "call stream() or astream()",
    "n": "a conversation follows one reply",
    "api_key": "pass it to Model(…)",
    "base_url": "pass it to Model(…)",
    "headers": "pass them to Model(…)",
}
_OWNERS = {
    "Model(…)": "timeout retries api native_tools guided vision price context",
    "Agent(…) or run(…)": "instructions output max_turns parallel approve today token_budget "
    "cost_budget compact max_repeats deps around_tool around_model",
    "Agent(…)": "find_tools scripts",
    "run(…)": "session prompt attached",
    "@tool(…)": "name description effect needs_approval preview strict sends public",
}
# What other agent libraries and the SDKs call things, by what to do here instead.
_ELSEWHERE = {
    "use instructions=": "system system_prompt system_message system_instruction sys_prompt role "
    "goal backstory",
    "use max_turns=": "max_steps max_iter max_iterations max_rounds recursion_limit usage_limits "
    "max_tool_iterations max_consecutive_auto_reply chain_limit",
    "use output=": "output_type result_type response_model output_schema output_pydantic schema "
    "structured_output",
    "use session=": "history message_history chat_history memory checkpointer thread_id",
    "use approve=": "approval on_approval auto_approve require_approval requires_approval "
    "human_input_mode interrupt_before can_use_tool confirm allow",
    "use tools=": "functions function_list toolsets mcp_servers handoffs allowed_tools",
    "name the model in Agent(…)": "llm llm_config model_name model_id model_client client",
    "use Model(retries=…)": "max_retries num_retries output_retries",
    "use Model(timeout=…)": "request_timeout max_execution_time",
    "use Model(base_url=…)": "api_base api_url url endpoint azure_endpoint extra_query",
    "use Model(headers=…)": "extra_headers default_headers organization",
    "use Model(context=…)": "context_window",
    "give each request field as a keyword": "model_settings model_kwargs run_config config "
    "settings",
    "use deps=, and give the tool a Context parameter": "deps_type dependencies context_variables "
    "state session_state",
    "read the events of stream()": "verbose debug streaming",
    "use around_tool= or around_model=": "callbacks hooks middleware input_guardrails "
    "output_guardrails",
    "give Agent(…) a list of models": "fallback fallbacks fallback_model fallback_models",
}
_REMEDIES = {name: remedy for remedy, names in _ELSEWHERE.items() for name in names.split()}
for _owner, _names in _OWNERS.items():
    _REMEDIES |= {name: f"{name}= is an option of {_owner}" for name in _names.split()}
_REMEDIES |= {**_RESERVED, "tool_choice": "use tool_choice=", "extra_body": "use extra_body="}
_SECRET = compile_on_use(
    r"(?:.*_)?(?:api_?key|password|secret|credentials?|authorization|(?:access|auth|api)_token)"
    r"|key|token|auth"
)
# Real fields that are spelt nearly like one of the names above.
_FIELDS = {"tool_choice", "n", "models", "mode", "prompts", "user", "seed", "store", "stop"}
_FIELDS |= {"max_tokens", "temperature", "response_format", "structured_outputs", "contexts"}


def request_fields(keywords: dict[str, Any]) -> dict[str, Any]:
    """The keywords as request fields. `extra_body` is unpacked, as the official SDK does."""
    fields = dict(keywords)
    extra = fields.pop("extra_body", None) or {}
    for name in fields.keys() - _FIELDS - _RESERVED.keys():
        if remedy := _remedy(name):
            raise UsageError(
                f"{name}= would be sent to the endpoint, which seems a mistake: {remedy}. "
                f'If it really is a request field, pass extra_body={{"{name}": …}}.'
            )
    fields.update(extra)
    for name, remedy in _RESERVED.items():
        if name in fields and (name, fields[name]) != ("n", 1):
            raise UsageError(f"{name} cannot be set here: {remedy}.")
    try:
        msgspec.json.encode(fields)
    except (TypeError, UnicodeError) as error:
        raise UsageError(f"Request fields must be JSON: {error}.") from None
    return fields


@functools.lru_cache(256)
def _remedy(keyword: str) -> str | None:
    """What to do instead, if the keyword is a name above or a slip away from one."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", keyword).lower()
    if name not in _REMEDIES and _SECRET.fullmatch(name):
        return "give a key to Model(api_key=…), or to a tool with deps="
    for meant in difflib.get_close_matches(name, _REMEDIES, cutoff=0.75):
        edits = difflib.SequenceMatcher(None, name, meant).get_matching_blocks()
        slips = max(len(name), len(meant)) - sum(block.size for block in edits)
        if slips <= (len(meant) > 4) + (len(meant) > 11):
            return _REMEDIES[meant]
    return None
