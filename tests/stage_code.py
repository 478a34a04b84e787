"""The code that each stage runs in a local run, as dvc.yaml must list it."""

import ast

import grimp

from catleaf.settings.workspace import COMMON_CODE
from tests.helpers import ROOT

# These are listed file by file, since a stage uses little of them and should not rerun for the rest.
BY_FILE = ("catleaf.engines", "catleaf.evaluate")
FOUND_BY_PLACE = ("catleaf.features.blocks", "catleaf.learners")


def code_of(stage):
    graph = grimp.build_graph("catleaf", cache_dir=None)
    script = ast.parse((ROOT / f"stages/{stage}.py").read_text())
    imports = [node for node in ast.walk(script) if isinstance(node, ast.ImportFrom)]
    named = {name for node in imports for name in (node.module, *(f"{node.module}.{one.name}" for one in node.names))}
    modules = (named | {f"catleaf.engines.local.{stage}"}) & graph.modules
    for package in (None, *FOUND_BY_PLACE):
        modules |= graph.find_children(package) if package in modules else set()
        modules = modules.union(*map(graph.find_upstream_modules, modules))
    code, common = {f"stages/{stage}.py", *map(_place, modules)}, {f"catleaf/{name}" for name in COMMON_CODE}
    if stage == "check":
        return code | common
    # The others that choose an engine depend on the check stage's checksum of the common code.
    return code - common if "catleaf/engines/__init__.py" in code else code


def _place(module):
    path = module.replace(".", "/")
    if module.startswith("catleaf.engines.dask"):
        return "catleaf/engines/dask"
    if module.startswith(BY_FILE):
        return f"{path}/__init__.py" if (ROOT / path).is_dir() else f"{path}.py"
    return "/".join(path.split("/")[:2])
