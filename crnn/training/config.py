"""A run's whole config, joined from each part's section."""

from collections.abc import Iterable

from crnn.alphabet import Alphabet
from crnn.files.alphabets import load_alphabet
from crnn.models.config import ModelConfig
from crnn.section import FilePath, NameOrPath, Section, key
from crnn.synth.config import SynthConfig, corpus_chars
from crnn.training.input.config import DataConfig, SourceConfig
from crnn.training.sections import FinetuneConfig, LossConfig, TrainConfig


class Config(Section):
    output: FilePath = key(
        "runs/default", "the run's folder; with a config, `runs/` and its name", validate_default=True
    )
    seed: int = key(0, "fixes data order, augmentation, rendered lines and initial weights", ge=0, lt=2**63)
    alphabet: NameOrPath = key(
        "auto",
        "`default`, `extended`, `full`, `common`, `ascii`, `digits`, a file, or `labels` for the training "
        "labels' characters. `auto` is `default`, or the checkpoint's when fine-tuning, plus the other "
        "characters of the labels and the corpus",
    )
    model: ModelConfig = ModelConfig()
    loss: LossConfig = LossConfig()
    data: DataConfig = DataConfig()
    synth: SynthConfig = SynthConfig()
    train: TrainConfig = TrainConfig()
    finetune: FinetuneConfig = FinetuneConfig()

    def alphabet_for(self, label_chars: Iterable[str], trained: Alphabet | None = None) -> Alphabet:
        """The alphabet of a run on these labels. `trained` is that of the checkpoint to fine-tune."""
        chars = sorted(label_chars)
        if self.alphabet == "labels":
            return Alphabet(chars)
        if self.alphabet == "auto":
            alphabet = trained or load_alphabet("default")
            chars += corpus_chars(file for synth in self.synths_in_training() for file in synth.corpus)
        else:
            alphabet = load_alphabet(self.alphabet)
        grows = self.finetune.add_characters if trained else self.alphabet == "auto"
        return alphabet.extended(chars) if grows else alphabet

    def synths_in_training(self) -> list[SynthConfig]:
        replay = [self.synth] if self.finetune.checkpoint and self.finetune.replay else []
        return [self.synth_for(source) for source in self.data.train if not source.path] + replay

    def synth_for(self, source: SourceConfig) -> SynthConfig:
        return SynthConfig(**self.synth.model_dump() | (source.synth or {}))
