"""Models by name, from a server that speaks the hub's protocol."""

import hashlib
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from crnn.models.hub import REVISIONS, model_name
from crnn.training.settings import load_config
from tests.ppocr import DETECTOR, write_folder

DETECTOR_SETTINGS = """
PreProcess: {transform_ops: [{NormalizeImage: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}}]}
PostProcess: {thresh: 0.2, box_thresh: 0.4, unclip_ratio: 1.4}
"""


@pytest.fixture
def hub(tmp_path):
    revisions, requests = REVISIONS["pp-ocrv6-tiny"], []
    rec, det = (
        tmp_path / f"PaddlePaddle/PP-OCRv6_tiny_{part}_onnx/resolve/{revisions[part]}" for part in revisions
    )
    write_folder(rec)
    det.mkdir(parents=True)
    shutil.copy(DETECTOR, det / "inference.onnx")
    (det / "inference.yml").write_text(DETECTOR_SETTINGS)

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append((self.command, self.path, self.headers["Authorization"]))
            if not (file := tmp_path / self.path.lstrip("/")).is_file():
                return self.send_error(404)
            data = file.read_bytes()
            self.send_response(200)
            self.send_header("X-Repo-Commit", file.parent.name)
            self.send_header("ETag", f'"{hashlib.sha256(data).hexdigest()}"')
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data if self.command == "GET" else b"")

        do_GET = do_HEAD

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        server.requests = requests
        server.env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": "0",
            "HF_TOKEN": "hf_made_up",
            "no_proxy": "127.0.0.1",
        }
        yield server
        server.shutdown()


def demo(spawn, env, *words):
    """The exit status, the messages, and which of the heavy modules were imported."""
    program = (
        "import sys; from crnn.cli import main; status = main(sys.argv[1:]);"
        "print('imported', *{'torch', 'huggingface_hub'} & sys.modules.keys()); sys.exit(status)"
    )
    process = spawn("-c", program, "demo", "data/demo.png", *words, env=env)
    out, err = process.communicate()
    return process.returncode, err, out.splitlines()[-1].split()[1:]


def test_a_name_is_fetched_once_with_no_token_and_no_torch(hub, spawn):
    assert demo(spawn, hub.env) == (0, "", []) and not hub.requests
    names = ["--checkpoint", "pp-ocrv6-tiny", "--detector", "PP-OCRv6_tiny"]
    status, err, imported = demo(spawn, hub.env, *names)
    assert (status, imported) == (0, ["huggingface_hub"]), err
    assert sum(method == "GET" and "/resolve/" in path for method, path, _ in hub.requests) == 4
    assert {token for *_, token in hub.requests} == {None}
    hub.requests.clear()
    assert demo(spawn, hub.env, *names)[:2] == (0, "") and not hub.requests


@pytest.mark.parametrize("offline", ["0", "1"])
def test_a_name_that_cannot_be_fetched_says_what_to_do(hub, spawn, offline):
    status, err, _ = demo(spawn, hub.env | {"HF_HUB_OFFLINE": offline}, "--checkpoint", "pp-ocrv6-small")
    assert status == 1 and "Traceback" not in err and bool(hub.requests) == (offline == "0")
    assert "huggingface.co/PaddlePaddle/PP-OCRv6_small_rec_onnx" in err and "give that folder" in err


def test_names_and_paths_are_told_apart(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("crnn.models.locate.makers_folder", lambda *_: tmp_path / "PP-OCRv6_tiny")
    write_folder(tmp_path / "PP-OCRv6_tiny")
    assert [model_name(each) for each in ("PP-OCRv6_tiny", "./pp-ocrv6-tiny", "PP-OCRv6-Small")] == [
        *(None, None, "pp-ocrv6-small")
    ]
    config = load_config("finetune", ["finetune.checkpoint=pp-ocrv6-tiny"])
    assert (config.finetune.checkpoint, config.train.optimizer) == ("pp-ocrv6-tiny", "adamw")
    assert "pp-ocrv6-tiny, pp-ocrv6-small" in cli("demo", "x.png", "--checkpoint", "pp-ocrv6").err
