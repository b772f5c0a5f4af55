"""From `crnn train`'s flags to a config: for a new run, a fine-tune, or a run that goes on."""

import argparse
import logging
from pathlib import Path

from crnn.cli.options import foreign_options
from crnn.config import Config, is_bundled, load_config
from crnn.errors import CrnnError
from crnn.files.settings import flattened
from crnn.training.folder import require_same_run, stored_config
from crnn.training.sections import BUDGETS

log = logging.getLogger(__name__)


def config_from(args: argparse.Namespace) -> Config:
    foreign = foreign_options(args)
    overrides = [f"finetune.{name}={value}" for name, value in foreign.items()] + args.overrides
    if args.resume:
        return _to_resume(args.config, overrides)
    name = args.config or ("finetune" if args.finetune else None)
    overrides += [f"finetune.checkpoint={args.finetune}"] if args.finetune else []
    config = load_config(name, overrides)
    if config.finetune.checkpoint:
        return _suited_to_checkpoint(config, name, overrides)
    if foreign:
        raise CrnnError(
            f"--{next(iter(foreign))} describes the checkpoint of --finetune; "
            "from scratch, use keys such as alphabet=FILE and model.width=N"
        )
    return config


def _suited_to_checkpoint(config: Config, name: str | None, overrides: list[str]) -> Config:
    """The network's own settings take the place of a bundled config's, and give way to the user's."""
    from crnn.training.finetune import settings_for

    chosen = {word.partition("=")[0] for word in overrides}
    if name and not (is_bundled(name) and Path(name).stem == "finetune"):
        chosen |= {key for key, _ in flattened(config.model_dump(exclude_unset=True))}
    suited = [f"{key}={value}" for key, value in settings_for(config.finetune).items() if key not in chosen]
    if suited:
        log.info("to suit this network: %s", " ".join(suited))
    return load_config(name, [*suited, *overrides])


def _to_resume(name: str | None, overrides: list[str]) -> Config:
    if name is not None and not is_bundled(name):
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
        kept = dict(flattened(config.model_dump()))
        stated = dict(flattened(given.model_dump(exclude_unset=True)))
        if differing := [
            key for key, value in flattened(given.model_dump()) if key in stated and kept.get(key) != value
        ]:
            log.warning("the run keeps its own %s; %s now differs", ", ".join(differing), name)
    require_same_run(config, load_config(stored_config(Path(config.output))))
    return config
