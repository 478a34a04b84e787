"""The code that the pipeline's steps run, by a real parser."""

import ast
from functools import cache

import grimp

from tests.helpers import ROOT

FOUND_BY_PLACE = ("catleaf.features.blocks", "catleaf.learners")


def code_of(stage):
    """What dvc.yaml lists by name. A download should not be repeated for an edit of the code that all steps share."""
    return {"stages/download.py", "catleaf/sources"} if stage == "download" else set()


def modules_of(step, engine):
    graph = _graph()
    script = ast.parse((ROOT / f"stages/{step}.py").read_text())
    imports = [node for node in ast.walk(script) if isinstance(node, ast.ImportFrom)]
    named = {name for node in imports for name in (node.module, *(f"{node.module}.{name.name}" for name in node.names))}
    modules, before = (named | {f"catleaf.pipeline.{engine}.{step}"}) & graph.modules, None
    while modules != before:
        before = set(modules)
        modules |= {child for package in FOUND_BY_PLACE if package in modules for child in graph.find_children(package)}
        modules |= {name.rpartition(".")[0] for name in modules}
        modules = modules.union(*map(graph.find_modules_directly_imported_by, modules - {"catleaf"})) - {"catleaf"}
    return modules


@cache
def _graph():
    return grimp.build_graph("catleaf", cache_dir=None)
