"""Write the self-contained HTML report."""

from catleaf.engines import engine_for
from catleaf.model.fitted import Model
from catleaf.runtime.atomic import write_text
from catleaf.runtime.console import log, program
from catleaf.settings import workspace
from catleaf.settings.params import load_settings

if __name__ == "__main__":
    with program():
        settings, engine = load_settings(), engine_for("report")
        write_text(workspace.REPORT, engine.report(Model.load(workspace.MODEL), settings))
        log.info("wrote %s", workspace.REPORT)
