"""The manual's links lead somewhere, its commands and keys exist, and its quick examples run."""

import argparse
import ast
import re
import shlex
import shutil
from functools import cache
from importlib import import_module
from pathlib import Path
from urllib.parse import unquote

import pytest
import torch
from PIL import Image

import crnn
from crnn.cli import COMMANDS
from crnn.models.description import NetworkSpec
from crnn.models.hub import GRAPH_FILE, model_name
from crnn.models.locate import BUNDLED_FILE
from crnn.training.config import SECTIONS, keys
from crnn.training.settings import BUNDLED_CONFIGS, load_config
from tests.ppocr import DETECTOR, write_recogniser
from tests.serving.client import Service

ROOT = Path(__file__).parents[1]
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8")
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
}
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)
LINE = ROOT / "data" / "demo.png"
SLOW_OR_ENDLESS = ("train", "export", "label", "serve")
IMAGE_ARGUMENTS = ("images", "pages", "documents", "data", "source")
MODEL_ARGUMENTS = ("checkpoint", "against", "detector", "alphabet")
TEXT_ARGUMENTS = ("choices", "lm", "text")


def blocks(page, *languages):
    return [code for language, code in BLOCK.findall(PAGES[page]) if language in languages]


def prose(page):
    return BLOCK.sub("", PAGES[page])


def spans(page):
    return re.findall(r"`([^`]+)`", prose(page))


def commands_in(script):
    """Each command of ours as `crnn` takes it, or with its path if it is a tool."""
    for line in script.replace("\\\n", " ").splitlines():
        for command in re.split(r" (?:&&|\|\|?|>) ", line):
            if found := re.search(
                r"(?:^|[ /\\])(?:crnn +([a-z]+)|(train|demo)\.py|(tools/\w+\.py))( .*|$)", command
            ):
                yield found[1] or found[2] or found[3], *shlex.split(found[4], comments=True)


def shown_commands(page):
    return [command for script in blocks(page, "sh", "bat", "") for command in commands_in(script)]


@cache
def parser_of(name):
    parser = argparse.ArgumentParser(f"crnn {name}", allow_abbrev=False)
    import_module(f"crnn.cli.{name}").add_arguments(parser)
    return parser


def parsed(name, *words):
    return parser_of(name).parse_intermixed_args(words)


def flags_of(name):
    text = (ROOT / name).read_text(encoding="utf-8") if "/" in name else parser_of(name).format_help()
    return {"--help", *re.findall(r"--[\w-]+", text)}


def anchors(text):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", text), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    def resolves(link):
        path, _, anchor = unquote(link).partition("#")
        target = (ROOT / page).parent / path if path else ROOT / page
        return target.exists() and (not anchor or anchor in anchors(target.read_text(encoding="utf-8")))

    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`]+`", "", prose(page)))
    assert [link for link in links if not resolves(link)] == []


@pytest.mark.parametrize("page", PAGES)
def test_flags_and_keys_exist(page):
    """A sentence may show a part of a command, so only its words are checked."""
    unknown = []
    inline = [
        command
        for span in spans(page)
        if span.startswith(("crnn ", "python "))
        for command in commands_in(span)
    ]
    for name, *words in inline + shown_commands(page):
        unknown += {word.split("=")[0] for word in words if word.startswith("--")} - flags_of(name)
    known = {key.name for key in keys()}
    sections = "|".join(section for section in SECTIONS if "." not in section)
    for key in re.findall(rf"(?:^| )((?:{sections})\.[a-z_.]*[a-z])(?=[= ]|$)", " ".join(spans(page))):
        is_file = re.search(r"\.(py|md|yaml|txt|tsv|lmdb|mdb|onnx|pt)$", key)
        unknown += [] if key in known | SECTIONS or is_file else [key]
    assert unknown == []


@pytest.mark.parametrize("page", PAGES)
def test_commands_parse_and_configs_load(page, tmp_path):
    for name, *words in shown_commands(page):
        if "/" not in name and hasattr(args := parsed(name, *words), "overrides"):
            is_bundled = (BUNDLED_CONFIGS / f"{args.config}.yaml").exists()
            load_config(args.config if is_bundled else None, [*args.overrides, "finetune.checkpoint=null"])
    for settings in blocks(page, "yaml"):
        (tmp_path / "config.yaml").write_text(settings, encoding="utf-8")
        load_config(tmp_path / "config.yaml", ["finetune.checkpoint=null"])


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """One real file of each kind that the manual asks its reader to bring."""
    folder = tmp_path_factory.mktemp("originals")
    crnn.pack(ROOT / "data" / "sample", folder / "lines.lmdb")
    crnn.export(folder / "export.onnx")
    write_recogniser(folder / "rec.onnx")
    foreign = NetworkSpec("classic", 32, (4,) * 7, 4).build(11)
    torch.save(foreign.state_dict(), folder / "foreign.pth")
    page = Image.new("RGB", (640, 160), "white")
    page.paste(Image.open(LINE), (40, 40))
    page.save(folder / "page.png")
    return folder


@pytest.fixture
def bring(originals, tmp_path, monkeypatch):
    """Moves to an empty folder, and gives a function that puts a file of the fitting kind under a name."""

    def put(name):
        path = Path(name.replace("*", "any"))
        if path.exists() or name == "pretrained" or model_name(name):
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        match path.suffix:
            case ".png" | ".jpg" | ".tif" | ".tiff" | ".pdf":
                Image.open(originals / "page.png").save(path)
            case ".tsv" | ".txt":
                rows = Path("data/sample/labels.tsv").read_text(encoding="utf-8").splitlines()[:12]
                texts = [f"data/sample/{row}" for row in rows]
                path.write_text("\n".join(texts), encoding="utf-8")
            case ".py":
                path.write_text('alphabet = "0123456789"')
            case ".lmdb":
                shutil.copytree(originals / "lines.lmdb", path)
            case ".pt" | ".pth":
                shutil.copy(BUNDLED_FILE if path.suffix == ".pt" else originals / "foreign.pth", path)
            case ".onnx":
                own = originals / ("export.onnx" if path.stem == "model" else "rec.onnx")
                shutil.copy(DETECTOR if "det" in path.stem else own, path)
            case "":
                put(f"{name}/best.pt" if name.startswith("runs/") else f"{name}/page.png")

    def makers_folder(_name, part):
        """In place of a download."""
        put(file := f"hub/{part}/{part}.onnx")
        return Path(file).replace(f"hub/{part}/{GRAPH_FILE}").parent

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("crnn.models.locate.makers_folder", makers_folder)
    shutil.copytree(ROOT / "data", "data")
    return put


QUICK_COMMANDS = {
    command: page
    for page in reversed(PAGES)
    for script in blocks(page, "sh")
    for command in commands_in(script)
    if command[0] in COMMANDS and command[0] not in SLOW_OR_ENDLESS
}
PROGRAMS = {"\n".join(blocks(page, "python")): page for page in reversed(PAGES) if blocks(page, "python")}


def test_the_examples_are_found():
    assert {name for name, *_ in QUICK_COMMANDS} >= {"demo", "eval", "pack", "check", "synth", "cut"}
    assert {"README.md", "docs/loss.md", "docs/training.md"} <= set(PROGRAMS.values())
    assert sum(name == "train" for page in PAGES for name, *_ in shown_commands(page)) > 10


@pytest.mark.parametrize(
    "command", QUICK_COMMANDS, ids=lambda each: f"{QUICK_COMMANDS[each]}: {' '.join(each)}"
)
def test_a_quick_command_runs(command, cli, bring):
    args = vars(parsed(*command))
    for value in filter(None, map(args.get, IMAGE_ARGUMENTS + MODEL_ARGUMENTS)):
        for name in value if isinstance(value, list) else [value]:
            bring(str(name))
    for name in set(map(args.get, TEXT_ARGUMENTS)) - {None, "none", "builtin"}:
        Path(name).write_text("欢迎使用中文文字识别\n谢谢使用\n", encoding="utf-8")
    if command[0] == "check" and args["val"]:  # It must share no image with the training set.
        crnn.pack("data/sample", args["data"], val=args["val"], overwrite=True)
    result = cli(*command, *["--count=3"] * ("count" in args))
    assert result.status == 0, result.err
    written = [args[name] for name in ("output", "report", "predictions", "sheet") if args.get(name)]
    assert all(Path(path).exists() for path in written) and (written or result.out)


@pytest.mark.parametrize("program", PROGRAMS, ids=PROGRAMS.get)
def test_a_pages_python_runs(program, bring, spawn, tmp_path, capsys):
    """A page's blocks run as one program, since a later one may use an earlier one's names."""
    for node in ast.walk(ast.parse(program)):
        if isinstance(node, ast.Constant) and re.fullmatch(r"[\w/-]+\.[a-z]{2,4}", str(node.value)):
            bring(node.value)
    program = re.sub(r'"train\.minutes": \d+', '"train.steps": 1, "finetune.replay": 0', program)
    service = Service(spawn, tmp_path / "log") if "127.0.0.1:8080" in program else None
    try:
        exec(program.replace(":8080", f":{service.port}") if service else program, {})
    finally:
        if service:
            service.process.kill()
    assert "print(" not in program or capsys.readouterr().out.strip()
