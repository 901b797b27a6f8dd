"""The words in which providers report each kind of error, as patterns."""

# These quote the model, which may have said anything.
BAD_SAMPLE = (
    r"tool_use_failed|output_parse_failed|failed_generation"  # Groq
    r"|pars\w+ tool call|failed to parse input at pos"  # Ollama, llama.cpp
    r"|invalid sequence as part of ToolUse"  # Bedrock
)
# These quote a tool's parameters, which may have any names.
BAD_SCHEMA = (
    r"invalid (?:tool )?schema|json schema|input_schema"  # OpenAI, Mistral, Moonshot, Claude
    r"|function_?declarations?|toolSpec|\btools(?:[.\[/]|\W?, )\d"  # Gemini, Bedrock
)
NO_CREDIT = (
    r"insufficient[_ ](?:balance|credit|funds)|credit balance|余额不足|欠费"  # DeepSeek, GLM
    r"|arrearage|BillOverdue|BudgetLimitExceeded|FreeTierOnly|free allocated quota"  # DashScope
    r"|exceeded_current_quota_error|billing_(?:hard_limit|not_active)"  # Kimi, OpenAI
    r"|used all available credits|budget has been exceeded"  # xAI, LiteLLM
    r"|insufficient_user_quota|balance is (?:insufficient|not enough)"  # New API, SiliconFlow
)
# An empty account at OpenAI, but a limit for each minute at DashScope.
QUOTA = r"insufficient[_ ]quota"
SHORT_QUOTA = (
    r"#token-limit|#rate-limit|aliyun|alibabacloud|allocated quota"
    r"|per[ _-]?(?:min|second)|\b[TR]P[MS]\b"
)
# Gemini names a short wait for these too.
LONG_QUOTA = r"PerDay|models-per-day|\blimit: 0\b|API usage limits"  # Gemini, OpenRouter, Claude
THROTTLE = (
    r"throttl|too many requests|rate.?limit(?:ed|_error|.{0,3}(?:exceeded|reached))"
    r"|tokens, please wait|RESOURCE_EXHAUSTED|限流|请求过于频繁"  # Bedrock, Gemini
    r"|reached your [\w ]{0,30}API usage limits"  # Claude, with a 400
)
# More than a whole minute's allowance, so that no wait can help.
NEVER_FITS = r"request too large"  # Groq, OpenAI
OVERFLOW = (
    r"context[ _](?:length|size|window|limit|overflow)|maximum context|too many (?:\w+ )?tokens"
    r"|token limit|input token count|range of input length"  # Kimi, Gemini, DashScope
    r"|(?:prompt|input|conversation|context|request|payload)(?:[ _][a-z]+){0,2}"
    r"[ _]too[ _](?:long|large)"  # Claude, Bedrock
    r"|max(?:imum)?[ _](?:allowed )?(?:prompt|input|model|seq|sequence)[ _](?:len|tokens)"  # xAI
    r"|(?:(?:prompt|input|messages?|total)[ _](?:tokens?|length)|number of (?:input )?tokens)"
    r"[^.]{0,60}(?:exceed|(?:longer|greater|more) than)"  # Copilot, Poolside
    r"|(?:prompt|input) exceeds (?:the )?max|\"code\": \"?1261\b"  # GLM
    r"|reduce the length of the (?:messages|prompt|input)"  # Groq, Cerebras
    r"|max_tokens must be at least 1, got -"  # vLLM, when the prompt leaves no room
    r"|`inputs` (?:tokens \+|must have less than)"  # Hugging Face's TGI
    r"|超[过出长].{0,12}长度|(?:上下文|输入|prompt).{0,10}(?:超长|过长|超限)"
)
_COUNT = r"(\d{1,3}(?:,\d{3})+|\d{3,8})(?![\d,]*\d| ?(?:bytes|char|[KM]i?B))"
# Where an overflow names its limit. The first that matches is taken.
LIMITS = [
    r"(?:n_ctx|max_(?:seq|model)_len|max_prompt_tokens|token limit|tokens allowed)\W+" + _COUNT,
    r"(?:context|max\w* (?:allowed )?(?:prompt|input|model|sequence)) (?:length|size|window|limit)"
    r"(?: is| of)?(?: only)?\W+" + _COUNT,
    r"(?:tokens > |input length should be \[1, |must be <= |must have less than )" + _COUNT,
    _COUNT + " maximum context",  # Mistral
    r"\blimit(?: is| of)?\W+" + _COUNT,
]
MOST_OUTPUT = (
    r"max_tokens(?:: \d+ > | (?:is|should be) \[1, ?)(\d{3,7})\b"  # Claude, DeepSeek, Qwen
)
CONTENT = (
    r"moderat|flagged|guardrail|content[ _-]?(?:polic|filter|management|safety|exists risk)"
    r"|(?:usage|safety) (?:polic|guideline|system|check|filter)|inappropriate|prohibited content"
    r"|sensitive (?:content|word|information)|data_?inspection|firewall|request (?:was )?blocked"
    r"|敏感|违规|审核|不安全"
)
MODEL = (
    r"(?:unknown|invalid|unsupported|no such|not a valid)[ _]model(?![ _](?:output|response))"
    r"|\bmodel\b\S*(?: \S+){0,3} (?:not (?:exist|found)|(?:been )?decommissioned)"
    r"|model_not_(?:found|supported)|model (?:name|identifier)|模型不存在"
)
KEY = (
    r"(?:invalid|incorrect)[ _]api[ _-]?key|api[ _-]?key(?: is)?[ _](?:not valid|invalid|expired)"
    r"|location is not supported"
)
