"""The order of imports in the source. Lazy imports count too."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import toolhand
from toolhand.agent.settings import Settings
from toolhand.model import keywords

ROOT = Path(toolhand.__file__).parent
# Each imports only from those before it. "" is the package's own public face.
ORDER = ["redact", "errors", "support", "messages", "wire", "model", "function", "session", "agent", "", "testing", "stores", "tools", "server", "integrations", "cli", "__main__"]  # fmt: skip
ONLY_A_TYPE_HINT = ("toolhand.errors", "toolhand.session.session")  # of error.session
READS_AS_READ_FILE = ("toolhand.agent.attachments", "toolhand.tools.files")  # for Media("a.pdf")
EXCEPTIONS = {ONLY_A_TYPE_HINT, READS_AS_READ_FILE}


def name_of(path):
    return ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")


MODULES = {name_of(path): path for path in ROOT.rglob("*.py")}
TREES = {name: ast.parse(path.read_text("utf-8")) for name, path in MODULES.items()}


def imports_of(module):
    found = set()
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            package = name_of(MODULES[module].with_name("__init__.py")) if node.level else None
            source = ".".join(filter(None, [package, node.module]))
            named = (f"{source}.{alias.name}" for alias in node.names)
            found |= {name if name in MODULES else source for name in named}
    return {name for name in found & MODULES.keys() if (module, name) not in EXCEPTIONS}


GRAPH = {module: imports_of(module) for module in MODULES}


def rank(module):
    return ORDER.index([*module.split("."), ""][1])


def test_each_folder_imports_only_from_those_before_it():
    assert [(a, b) for a in GRAPH for b in GRAPH[a] if rank(b) > rank(a)] == []


def test_there_is_no_cycle():
    assert len(list(graphlib.TopologicalSorter(GRAPH).static_order())) == len(MODULES)


def test_the_agent_and_the_driver_know_nothing_of_the_wire():
    agents = [module for module in GRAPH if module.startswith("toolhand.agent")]
    assert not [b for a in agents for b in GRAPH[a] if b.startswith("toolhand.wire")]


def test_every_import_is_at_the_top_of_its_module():
    for module, tree in TREES.items():
        imports = [n for n in ast.walk(tree) if isinstance(n, ast.Import | ast.ImportFrom)]
        assert all(node in tree.body for node in imports), module


def test_a_plain_agent_loads_no_slow_library():
    program = (
        "import sys; from toolhand import Agent; from toolhand.testing import ScriptedModel\n"
        "def add(a: int): return a\n"
        "Agent(ScriptedModel('Hi'), [add]).run('Go'); print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert not loaded & {"pydantic", "sqlite3", "rich", "chardet", "genai_prices", "jsonschema_rs"}


def test_a_model_refuses_every_setting_of_a_run():
    assert set(Settings.__struct_fields__) <= keywords._REMEDIES.keys()
