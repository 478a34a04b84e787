"""Write the self-contained HTML report."""

from catleaf.core.atomic import write_text
from catleaf.core.console import log, program
from catleaf.core.settings import workspace
from catleaf.core.settings.params import load_settings
from catleaf.model.fitted import Model
from catleaf.pipeline import engine_for

if __name__ == "__main__":
    with program():
        settings, engine = load_settings(), engine_for("report")
        write_text(workspace.REPORT, engine.report(Model.load(workspace.MODEL), settings))
        log.info("wrote %s", workspace.REPORT)
