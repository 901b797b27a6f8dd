"""Code that runs in the sandbox before a script. It makes Monty agree with Python where it can.

Its names begin with `_th_`, which keeps them apart from a script's.
"""

import re

HOST = "_th_host"  # the one function that leaves the sandbox

_BUILT_INS = "dict", "isinstance", "iter", "len", "list", "min", "next", "str", "tuple", "type"
_A_BUILT_IN = re.compile(rf'(?<![\w."])(?:{"|".join(_BUILT_INS)})\b')


def _guarded(code: str) -> str:
    """The code with its own names for built-ins, since a script may well set `type` or `list`."""
    return _A_BUILT_IN.sub(r"_th_own_\g<0>", code)


START = "".join(f"_th_own_{name} = {name}\n" for name in _BUILT_INS)

# Monty has no `str.lower` to pass as a key.
STR_METHODS = "lower", "upper", "casefold", "title", "strip", "lstrip", "rstrip", "split", "isdigit"
STR = "class _th_Str: pass\n_th_str = _th_Str()\n" + "".join(
    f"_th_str.{name} = lambda text, *rest: text.{name}(*rest)\n" for name in STR_METHODS
)

# Monty would pass a range or a dict's view as its repr, and cannot leave a key= function.
CALLING = _guarded("""
_th_tools = []
_th_scalars = {"str", "int", "float", "bool", "NoneType", "Decimal", "date", "datetime", "time"}
_th_sequences = {"range", "dict_keys", "dict_values", "dict_items", "deque", "frozenset", "set"}

def _th_plain(value):
    kind = type(value).__name__.rpartition(".")[2]
    if kind in _th_scalars:
        return value
    if isinstance(value, dict):
        return {key: _th_plain(item) for key, item in value.items()}
    if kind in _th_sequences or isinstance(value, (list, tuple)):
        return [_th_plain(item) for item in value]
    if kind.endswith("Path"):
        return str(value)
    raise TypeError("A tool's arguments must be JSON values, and one is a " + kind)

def _th_call(name, args, kwargs):
    args, kwargs = _th_plain(args), _th_plain(kwargs)
    try:
        return _th_host(name, args, kwargs)
    except NotImplementedError:
        raise SystemExit("key=, map and filter cannot call a tool. Call it in a loop first.")

def _th_tool(name):
    def call(*args, **kwargs):
        return _th_call(name, args, kwargs)
    _th_tools.append((call, name))
    return call

def together(tool=None, calls=None, return_exceptions=False):
    names = [name for function, name in _th_tools if function is tool]
    return _th_call("together", (names[0] if names else None, calls, return_exceptions), {})
""")

# Monty's own make a whole list first, so a loop would miss added items, or use up too many.
LOOPS = _guarded("""
class _th_enumerate:
    def __init__(self, iterable, start=0):
        self.items, self.number = iter(iterable), start - 1
    def __iter__(self):
        return self
    def __next__(self):
        item = next(self.items)
        self.number += 1
        return self.number, item

class _th_zip:
    def __init__(self, *iterables):
        self.sources = [iter(one) for one in iterables]
    def __iter__(self):
        return self
    def __next__(self):
        if not self.sources:
            raise StopIteration
        return tuple([next(one) for one in self.sources])
""")

# Monty's `$` does not match before a last newline. In a replacement it drops a group that a letter
# follows, and takes no escapes and no function.
REGEX = _guarded(r"""
import re as _th_engine

_th_token = _th_engine.compile(r"(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\$")
_th_escape = _th_engine.compile(r"(?s)\\(?:[1-9]\d?|.)")
_th_escapes = {"n": "\n", "t": "\t", "r": "\r", "f": "\f", "v": "\v", "a": "\a", "0": "\0"}
_th_compiled = {}

def _th_replaced(matches, change, text, count=0):
    pieces, end, done = [], 0, 0
    for match in matches:
        if done == count and count:
            break
        pieces += [text[end : match.start()], change(match)]
        end, done = match.end(), done + 1
    return "".join(pieces) + text[end:]

def _th_in_pattern(match):
    return r"(?:$|(?=\n\Z))" if match.group(0) == "$" else match.group(0)

def _th_in_template(match):
    sign = match.group(0)[1:]
    return _th_escapes.get(sign) or ("\\g<" + sign + ">" if sign.isdigit() else match.group(0))

class _th_Pattern:
    def __init__(self, pattern, flags):
        fixed = _th_replaced(_th_token.finditer(pattern), _th_in_pattern, pattern)
        self.pattern, self.inner = pattern, _th_engine.compile(fixed, flags)
    def search(self, *args, **kwargs):
        return self.inner.search(*args, **kwargs)
    def match(self, *args, **kwargs):
        return self.inner.match(*args, **kwargs)
    def fullmatch(self, *args, **kwargs):
        return self.inner.fullmatch(*args, **kwargs)
    def findall(self, *args, **kwargs):
        return self.inner.findall(*args, **kwargs)
    def finditer(self, *args, **kwargs):
        return iter(self.inner.finditer(*args, **kwargs))
    def split(self, *args, **kwargs):
        return self.inner.split(*args, **kwargs)
    def sub(self, repl, string, count=0):
        if not isinstance(repl, str):
            return _th_replaced(self.inner.finditer(string), repl, string, count)
        if "\\" in repl:
            repl = _th_replaced(_th_escape.finditer(repl), _th_in_template, repl)
        return self.inner.sub(repl, string, count)
    def subn(self, repl, string, count=0):
        found = len(self.inner.findall(string))
        return self.sub(repl, string, count), min(found, count or found)

class _th_Re:
    def __init__(self):
        self.I = self.IGNORECASE = _th_engine.IGNORECASE
        self.M = self.MULTILINE = _th_engine.MULTILINE
        self.S = self.DOTALL = _th_engine.DOTALL
        self.A = self.ASCII = _th_engine.ASCII
        self.U = self.UNICODE = self.NOFLAG = 0
        self.error = self.PatternError = _th_engine.PatternError
        self.Match, self.Pattern = _th_engine.Match, _th_Pattern
    def compile(self, pattern, flags=0):
        if isinstance(pattern, _th_Pattern):
            return pattern
        if (pattern, flags) not in _th_compiled:
            _th_compiled[pattern, flags] = _th_Pattern(pattern, flags)
        return _th_compiled[pattern, flags]
    def escape(self, pattern):
        return _th_engine.escape(pattern)
    def search(self, pattern, string, flags=0):
        return self.compile(pattern, flags).inner.search(string)
    def match(self, pattern, string, flags=0):
        return self.compile(pattern, flags).inner.match(string)
    def fullmatch(self, pattern, string, flags=0):
        return self.compile(pattern, flags).inner.fullmatch(string)
    def findall(self, pattern, string, flags=0):
        return self.compile(pattern, flags).inner.findall(string)
    def finditer(self, pattern, string, flags=0):
        return self.compile(pattern, flags).finditer(string)
    def split(self, pattern, string, maxsplit=0, flags=0):
        return self.compile(pattern, flags).split(string, maxsplit)
    def sub(self, pattern, repl, string, count=0, flags=0):
        return self.compile(pattern, flags).sub(repl, string, count)
    def subn(self, pattern, repl, string, count=0, flags=0):
        return self.compile(pattern, flags).subn(repl, string, count)

_th_re = _th_Re()
""")

# The names that dialect.py writes into a script, each with the code that it needs.
BY_NAME = {"_th_re": REGEX, "_th_enumerate": LOOPS, "_th_zip": LOOPS, "_th_str": STR}
