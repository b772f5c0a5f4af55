from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crnn import CrnnError
from crnn.files.settings import read_settings
from crnn.models.family import families
from crnn.training.config import Config, keys
from crnn.training.folder import store_config
from crnn.training.settings import BUNDLED_CONFIGS, layer_of, load_config

CLEAN = (
    "seed: 3\nmodel:\n  size: tiny\ndata:\n  train:\n    - {path: 数据 一, name: no}\ntrain:\n  lr: 1e-3\n"
)


def from_text(tmp_path, text, overrides=(), encoding="utf-8"):
    (tmp_path / "c.yaml").write_bytes(text.encode(encoding))
    return load_config(tmp_path / "c.yaml", overrides)


@pytest.mark.parametrize("name", ["quickstart", "finetune", "pretrain", "classic", "base"])
def test_bundled_configs_load_by_name_and_survive_being_stored(name, tmp_path):
    config = load_config(name, [f"output={tmp_path}", "synth.patterns=['1e3', 'null', '\\d: #']"])
    store_config(config)
    assert load_config(tmp_path / "config.yaml").model_dump() == config.model_dump()


def test_pretraining_from_the_bundled_weights_trains_every_layer_and_blends_nothing():
    finetune = load_config("pretrain", ["finetune.checkpoint=pretrained"]).finetune
    assert (finetune.freeze_early, finetune.blend, finetune.replay) == (0, 0, 0)


PPOCR = Path(__file__).parent / "released" / "v2" / "ppocr.pt"


def test_the_order_is_default_then_family_then_file_then_command_line(tmp_path):
    start = [f"finetune.checkpoint={PPOCR}"]

    def rate(text, *words):
        return from_text(tmp_path, text, words).train.lr

    assert rate("") == 3e-3 and rate("", *start) == 1e-4
    assert rate("train: {lr: 2e-4}", *start) == 2e-4
    assert rate("train: {lr: 2e-4}", "train.lr=3e-4", *start) == 3e-4
    assert rate("train: {clip: 2}", "train={steps: 5}", *start) == 1e-4  # A section is merged by key.


def test_a_comment_in_a_copy_of_a_bundled_config_changes_nothing(tmp_path):
    words = [f"finetune.checkpoint={PPOCR}", "output=run"]
    copy = from_text(tmp_path, (BUNDLED_CONFIGS / "finetune.yaml").read_text("utf-8") + "# Mine.\n", words)
    assert copy == load_config("finetune", words) and copy.train.lr == 1e-4


@pytest.mark.parametrize("file", sorted(BUNDLED_CONFIGS.iterdir()), ids=lambda file: file.stem)
def test_a_bundled_config_states_only_what_differs(file):
    defaults, values = (dict(layer_of(each.model_dump())) for each in (Config(), load_config(file)))
    stated = dict(layer_of(read_settings(file)))
    of_a_family = {key for family in families() for key in family.finetune_defaults}
    assert {key for key in stated if values[key] == defaults[key]} <= of_a_family
    if file.stem == "finetune":
        assert all(stated.keys().isdisjoint(family.finetune_defaults) for family in families())


def test_values_get_their_keys_types(tmp_path):
    config = from_text(tmp_path, CLEAN, ["train.steps=1e4", "output=010", "finetune.freeze_cnn=true"])
    assert (config.train.lr, config.train.steps, config.finetune.freeze_cnn) == (0.001, 10000, True)
    assert load_config(None, ["output=1e-3", "data.train=[1e3]"]).model_dump()["output"].endswith("1e-3")
    assert config.output.endswith("010") and config.data.train[0].name == "no"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
@pytest.mark.parametrize(("old", "new"), [("\n", "\r\n"), ("\n", "  \n"), ("  ", "    ")])
def test_a_config_reads_the_same_however_it_was_saved(tmp_path, encoding, old, new):
    assert from_text(tmp_path, CLEAN.replace(old, new), encoding=encoding) == from_text(tmp_path, CLEAN)


def test_a_key_can_be_set_on_a_source_given_as_a_word():
    words = ["data.train=[a.lmdb, synth]", "data.train.0.weight=2", "data.train.1.weight=3"]
    stored, rendered = load_config(None, words).data.train
    assert (stored.title, stored.weight, rendered.synth, rendered.weight) == ("a", 2, {}, 3)


def test_a_budget_on_the_command_line_replaces_the_configs():
    train = load_config("quickstart", ["train.steps=5"]).train
    assert (train.steps, train.minutes) == (5, None)


@pytest.mark.parametrize("pattern", ["[0-9]", "[A-Z]{2}[0-9]", "\\d{3}"])
def test_a_pattern_on_the_command_line_is_not_taken_for_a_list(pattern):
    assert load_config(None, [f"synth.patterns={pattern}"]).synth.patterns == [pattern]


def test_sources_take_several_forms():
    sources = load_config(None, ["data.train=[a, synth, {synth: {rare: 0.5}, weight: 2}]"]).data.train
    assert [(source.title, source.synth, source.weight) for source in sources] == [
        ("a", None, None),
        ("synth", {}, None),
        ("synth", {"rare": 0.5}, 2),
    ]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.batchsize=4", "unknown key train.batchsize; did you mean train.batch_size"),
        ("lr=1", "did you mean train.lr"),
        ("trian.steps=1", "did you mean train"),
        ("data.train=[{path: a, wieght: 1}]", "did you mean data.train.weight"),
        ("data.train=[{synth: {font: a}}]", "did you mean synth.fonts"),
        ("train.lr=fast", "train.lr should be a valid number.*'fast'"),
        ("train.lr=nan", "train.lr"),
        ("model.height=40", "height must be 32 or 48"),
        ("loss.backend=warp", "loss.backend should be 'auto', 'cuda', 'cpu' or 'portable'"),
        ("data.workers=many", "data.workers should be"),
        ("steps", "not KEY=VALUE"),
        ("train=3", "train is a section"),
    ],
)
def test_a_mistake_names_its_key(override, message):
    with pytest.raises(CrnnError, match=message):
        load_config(None, [override])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nseed: 2\n", "line 2: seed stands twice"),
        ("seed: 1\ntrain: {steps: 1\n", "line 3"),
        ("seed：1\n", "ASCII colon"),
        *((f"model:\n{space}size: tiny", "line 2: a tab or a special space") for space in "\t\xa0\u3000"),
        ("seed: 1\noutput:\u3000run", "line 2: a tab or a special space"),
        ("version: 2\n", "upgrade crnn"),
        *((f"data: {{train: [{{synth: {no}}}]}}", "synth") for no in ("none", "null", "false", "no")),
        ('output: "C:\\data"\n', "Windows path"),
        ("train: {steps: 1, minutes: 2}", "both budgets"),
    ],
)
def test_a_mistake_in_a_file_names_the_file(tmp_path, text, message):
    with pytest.raises(CrnnError, match=rf"c\.yaml.*{message}"):
        from_text(tmp_path, text)


KEYS = [key for key, _ in layer_of(Config().model_dump())]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.sampled_from([*KEYS, "data", "model", "data.train.0", "seed.x"]),
    st.text("01e-.[]{}:, a&*!'~", max_size=8),
)
def test_any_override_is_taken_or_explained(key, value):
    try:
        assert isinstance(load_config(None, [f"{key}={value}"]), Config)
    except CrnnError as error:
        assert key.split(".")[0] in str(error) or "synth" in str(error) or key == "finetune.checkpoint"


def test_the_help_and_the_manual_explain_every_key(spawn):
    shown, _ = spawn("train.py", "--help").communicate()
    assert {key.name for key in keys()} == set(KEYS)
    assert all(key.meaning and f"  {key.name}={key.default}\n" in shown for key in keys())
    assert spawn("tools/write_config_tables.py", "--check").wait() == 0


def test_a_name_may_start_with_a_tilde_that_is_no_home(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~old.yaml").write_text("output: ~run\nsynth: {fonts: ~fonts}", encoding="utf-8")
    config = load_config("~old.yaml")
    assert (config.output, config.synth.fonts) == (str(tmp_path / "~run"), [str(tmp_path / "~fonts")])
    assert "~old.pt does not exist" in cli("demo", "line.png", "--checkpoint", "~old.pt").err
    assert "holds no run" in cli("train", "--config", "~old.yaml", "--resume").err
