"""Models by name: the makers' own files, fetched once from Hugging Face."""

import logging
import os
from pathlib import Path
from typing import Literal

from crnn.errors import CrnnError

log = logging.getLogger(__name__)

Part = Literal["rec", "det"]  # The makers' words for the recogniser and the detector.
GRAPH_FILE, SETTINGS_FILE = "inference.onnx", "inference.yml"
REVISIONS = {
    "pp-ocrv6-tiny": {
        "rec": "2612ab37152ae0a677521bae4e1e3d4fb4cf7c30",
        "det": "2ba1506c0380b8f0b03dd142459aac66d4421f6c",
    },
    "pp-ocrv6-small": {
        "rec": "b8f84f0b80c529de40b4fbb3544b84fa7233a513",
        "det": "28fe5895c24fd108c19eb3e8479f4ab385fbfc62",
    },
    "pp-ocrv6-medium": {
        "rec": "50c7eacafc52fa7bcf4194e8cd08e46f8558504b",
        "det": "61323801669c338b7891481ec7bac61ce31b576a",
    },
}


def model_name(given: str | os.PathLike[str]) -> str | None:
    """The name that is meant, if any. Another spelling, such as PP-OCRv6_tiny, yields to a path."""
    if not isinstance(given, str):
        return None
    name = given.lower().replace("_", "-")
    return name if name in REVISIONS and (name == given or not Path(given).exists()) else None


def repository(name: str, part: Part) -> str:
    return f"PaddlePaddle/PP-OCRv6_{name.rpartition('-')[2]}_{part}_onnx"


def makers_folder(name: str, part: Part) -> Path:
    """In the hub client's cache. Its files are links, and lose their neighbours if they are resolved."""
    import huggingface_hub as hub

    repo, revision, files = repository(name, part), REVISIONS[name][part], (SETTINGS_FILE, GRAPH_FILE)
    # Even for a cached file, a download would make the client send a request of its own.
    cached = [hub.try_to_load_from_cache(repo, file, revision=revision) for file in files]
    if all(isinstance(path, str) for path in cached):
        return Path(str(cached[0])).parent
    try:
        # A download would retry for minutes where the hub is blocked, and then hide the cause.
        hub.get_hf_file_metadata(hub.hf_hub_url(repo, GRAPH_FILE, revision=revision), token=False)
        log.info("downloading %s, once", repo)
        paths = [hub.hf_hub_download(repo, file, revision=revision, token=False) for file in files]
    except Exception as error:  # The errors of the client's HTTP library share no narrower base.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise CrnnError(
            f"cannot download {name} ({cause}).\nSet HF_ENDPOINT to a mirror of Hugging Face, or fetch "
            f"{GRAPH_FILE} and {SETTINGS_FILE} from https://huggingface.co/{repo} or from ModelScope, "
            f"put them in one folder, and give that folder in place of the name"
            + (", as `detector=FOLDER`" if part == "det" else "")
        ) from error
    return Path(paths[0]).parent
