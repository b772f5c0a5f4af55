"""From `crnn train`'s flags to a config: for a new run, a fine-tune, or a run that goes on."""

import argparse
from pathlib import Path

from crnn.cli.options import foreign_options
from crnn.config import Config, load_config
from crnn.errors import CrnnError
from crnn.files.paths import with_home
from crnn.training.folder import require_same_run, stored_config
from crnn.training.sections import BUDGETS

# The finetune config's rate suits weights that crnn trained. Other projects' are smaller, and see padding.
_FOREIGN_DEFAULTS = ("train.lr=2e-4", "finetune.freeze_norm=true")


def config_from(args: argparse.Namespace) -> Config:
    foreign = foreign_options(args)
    overrides = [f"finetune.{name}={value}" for name, value in foreign.items()] + args.overrides
    if args.resume:
        return _to_resume(args.config, overrides)
    if args.finetune:
        name = args.config or "finetune"
        defaults = _FOREIGN_DEFAULTS if name == "finetune" and args.alphabet else ()
        return load_config(name, [*defaults, *overrides, f"finetune.checkpoint={args.finetune}"])
    config = load_config(args.config, overrides)
    if foreign and not config.finetune.checkpoint:
        raise CrnnError(
            f"--{next(iter(foreign))} describes the checkpoint of --finetune; "
            "from scratch, use keys such as alphabet=FILE and model.width=N"
        )
    return config


def _to_resume(name: str | None, overrides: list[str]) -> Config:
    if name is not None and with_home(name).is_file():
        config = load_config(name, overrides)
    else:
        # A bundled config may have changed since the run began, so it gives only the folder and the budget.
        given = load_config(
            name, overrides if name else [word for word in overrides if word.startswith("output=")]
        )
        budget = [f"train.{key}={amount}" for key in BUDGETS if (amount := getattr(given.train, key))]
        config = load_config(
            stored_config(Path(given.output)), [*overrides, *budget, f"output={given.output}"]
        )
    require_same_run(config, load_config(stored_config(Path(config.output))))
    return config
