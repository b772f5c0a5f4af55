"""From a config's sources to a run's training feeds and validation sets."""

import logging
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from crnn.alphabet import is_han
from crnn.data.index import Selection, index_source, require_usable, select_usable
from crnn.data.lmdb_writer import write_lmdb
from crnn.data.skips import Skip
from crnn.data.sources import Source, open_source
from crnn.errors import CrnnError
from crnn.models.description import Description
from crnn.synth.output import render_samples
from crnn.synth.renderer import Renderer
from crnn.training.config import Config, SourceConfig
from crnn.training.folder import rendered_val_path
from crnn.training.input.feeds import Feed, RenderedFeed, StoredFeed

log = logging.getLogger(__name__)
_NO_DIGESTS = np.zeros(0, np.uint64)
_MAX_HOLDOUT = 2000
_MIN_LINES_TO_HOLD_OUT = 20
_MAX_LABELS = 300_000  # Of a source.
_LABELS_FOR_A_WHOLE_SHARE = 1000  # Fewer, drawn as often, would be learnt by rote.


@dataclass
class Datasets:
    feeds: list[Feed] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    validation: dict[str, tuple[Source, np.ndarray]] = field(default_factory=dict)
    model_labelled: set[str] = field(default_factory=set)  # Names of validation sets.
    mean_widths: dict[int, float] = field(default_factory=dict)  # Of each stored feed's inputs.

    def add(self, feed: Feed, weight: float) -> None:
        self.feeds.append(feed)
        self.weights.append(weight)

    def add_validation(
        self, entry: SourceConfig, suffix: str, source: Source, rows: np.ndarray, cap: int | None
    ) -> None:
        name = entry.title + suffix
        if cap and len(rows) > cap:
            rows = np.sort(np.random.default_rng(0).choice(rows, cap, replace=False))
        name = f"{name}-{len(self.validation) + 1}" if name in self.validation else name
        self.validation[name] = source, rows
        if entry.model_labelled:
            self.model_labelled.add(name)

    def stored_feeds(self) -> dict[int, StoredFeed]:
        return {place: feed for place, feed in enumerate(self.feeds) if isinstance(feed, StoredFeed)}

    def stored_lines(self) -> int:
        return sum(len(feed.rows) for feed in self.stored_feeds().values())

    def stored_share(self) -> float:
        """Of the lines that are drawn. The rest are rendered."""
        return sum(self.weights[place] for place in self.stored_feeds()) / sum(self.weights)

    def stored_width(self) -> float:
        """The mean input width of the stored lines that are drawn."""
        weights = [self.weights[place] for place in self.mean_widths]
        return float(np.average(list(self.mean_widths.values()), weights=weights))

    def labels(self) -> Iterator[str]:
        """Of the stored lines that are trained on."""
        for feed in self.stored_feeds().values():
            for row in feed.rows[:: len(feed.rows) // _MAX_LABELS + 1]:
                with suppress(CrnnError):  # Reported when its turn to be trained on comes.
                    yield feed.source.label(int(row))

    def fingerprint(self) -> list[int]:
        """Of each stored set's rows and some of its labels, so that a moved copy is still the same."""
        trained_on = [(feed.source, feed.rows) for feed in self.stored_feeds().values()]
        return [_checksum(source, rows) for source, rows in (*trained_on, *self.validation.values())]


class DatasetOpener:
    """In two stages, since the labels decide the alphabet and the alphabet decides what is usable."""

    def __init__(self, config: Config, reuses_rendered: bool) -> None:
        if not config.data.train:
            raise CrnnError("there is nothing to train on; add data.train=PATH, or try `config=quickstart`")
        self._config, self._reuses_rendered = config, reuses_rendered
        # By each stored source's place in its list.
        train, self._val = (
            {place: open_entry(entry) for place, entry in enumerate(entries) if entry.path}
            for entries in (config.data.train, config.data.val)
        )
        self._indexes = {place: index_source(source) for place, source in train.items()}

    def label_chars(self) -> set[str]:
        return {char for index in self._indexes.values() for char in index.char_counts()}

    def open(self, model: Description, added: list[str], on_skip: Callable[[Skip], None]) -> Datasets:
        config, data, datasets = self._config, self._config.data, Datasets()
        # With no weights, stored sets are simply joined.
        joined = all(entry.path and entry.weight is None for entry in config.data.train)
        usable = {place: self._usable(place, model, on_skip) for place in self._indexes}
        held_out = np.concatenate(
            [_NO_DIGESTS, *(self._hold_out(place, usable[place].rows, datasets) for place in usable)]
        )
        for place, entry in enumerate(config.data.train):
            stream = f"train/{config.seed}/{place}"
            if not entry.path:
                renderer = self._renderer(entry, model, added, "train")
                datasets.add(RenderedFeed(renderer, model, stream), entry.weight or 1)
                continue
            index, rows, skipped = self._indexes[place], usable[place].rows, len(usable[place].skips)
            if not len(rows := rows[~np.isin(index.digests[rows], held_out)]):
                raise CrnnError(f"all of {index.source.path} is held out for validation; set data.val")
            feed = StoredFeed(index.source, rows, model, stream, data.augment, skipped, data.effects)
            datasets.add(feed, len(rows) if joined else entry.weight or 1)
            widths = model.preprocess.input_widths(index.widths[rows], index.heights[rows])
            datasets.mean_widths[place] = widths.mean()
        if config.finetune.checkpoint and (share := config.finetune.replay):
            self._add_replay(datasets, sum(datasets.weights) * share / (1 - share), model, added)

        # A run on rendered lines alone validates on more of the same.
        entries = data.val or (data.train if data.holdout and not self._indexes else [])
        for place, entry in enumerate(entries):
            source = self._val[place] if entry.path else self._rendered(place, entry, model)
            for skip in source.bad_rows:
                on_skip(skip)
            datasets.add_validation(entry, "", source, np.arange(len(source)), config.train.val_lines)
        return datasets

    def _add_replay(self, datasets: Datasets, weight: float, model: Description, added: list[str]) -> None:
        seed, share = self._config.seed, self._config.finetune.replay_labels
        renderer = self._renderer(SourceConfig(synth={}, name="replay"), model, added, "train")
        # Codes have no words to learn, and would only crowd out what is to be remembered.
        chinese = (label for label in datasets.labels() if any(map(is_han, label)))
        texts = renderer.drawable(chinese) if share else []
        share *= min(1, len(texts) / _LABELS_FOR_A_WHOLE_SHARE)
        if share < 1:
            datasets.add(RenderedFeed(renderer, model, f"replay/{seed}"), weight * (1 - share))
        if share:
            datasets.add(RenderedFeed(renderer, model, f"labels/{seed}", texts), weight * share)
            log.info("replay: %.0f%% of it draws the text of %s labels", 100 * share, f"{len(texts):,}")

    def _usable(self, place: int, model: Description, on_skip: Callable[[Skip], None]) -> Selection:
        source, max_frames = self._indexes[place].source, model.spec.frames(model.spec.max_training_width)
        selection = select_usable(self._indexes[place], model.alphabet, model.frames_for, max_frames)
        for skip in selection.skips:
            on_skip(skip)
        require_usable(selection, source)
        log.info("train: %s usable lines in %s", f"{len(selection.rows):,}", source.path)
        if len(selection.skips):
            listing = Path(self._config.output) / "skipped.jsonl"
            log.warning("%s: %s; %s lists each", source.path, selection.skips.summary(), listing)
        return selection

    def _hold_out(self, place: int, rows: np.ndarray, datasets: Datasets) -> np.ndarray:
        """The digests of the images held out. No copy of them is trained on, from any source."""
        config, digests = self._config, self._indexes[place].digests
        if config.data.val or not config.data.holdout:
            return _NO_DIGESTS
        entry = config.data.train[place]
        title, source = entry.title, self._indexes[place].source
        shuffled = np.random.default_rng(config.seed).permutation(rows)
        distinct = shuffled[np.sort(np.unique(digests[shuffled], return_index=True)[1])]
        if len(distinct) < _MIN_LINES_TO_HOLD_OUT:
            log.warning("%s has too few lines to hold any out, so its score is on lines it trains on", title)
            datasets.add_validation(entry, "-seen", source, rows, config.train.val_lines)
            return _NO_DIGESTS
        count = min(_MAX_HOLDOUT, max(1, round(len(distinct) * config.data.holdout)))
        datasets.add_validation(entry, "-holdout", source, np.sort(distinct[:count]), config.train.val_lines)
        log.info("no data.val: %s lines of %s are held out for validation", f"{count:,}", title)
        return digests[distinct[:count]]

    def _renderer(self, entry: SourceConfig, model: Description, added: list[str], use: str) -> Renderer:
        focus = [char for char in added if char not in self._config.finetune.characters]  # They have a feed.
        renderer = Renderer(self._config.synth_for(entry), model.alphabet, model.preprocess.height, focus)
        log.info("%s: %s, %s", use, entry.title, renderer.describe())
        return renderer

    def _rendered(self, place: int, entry: SourceConfig, model: Description) -> Source:
        config = self._config
        path = rendered_val_path(config, place)
        if not (self._reuses_rendered and path.exists()):
            renderer = self._renderer(entry, model, [], "val")
            samples = render_samples(renderer, entry.count, f"val/{config.seed}/{place}")
            write_lmdb(path, samples, entry.count, overwrite=True)
        return open_source(path)


def _checksum(source: Source, rows: np.ndarray) -> int:
    checksum = zlib.crc32(rows.astype(np.int64).tobytes())
    for row in rows[:: len(rows) // 100 + 1]:
        with suppress(CrnnError):
            checksum = zlib.crc32(source.label(int(row)).encode(), checksum)
    return checksum


def open_entry(entry: SourceConfig) -> Source:
    assert entry.path
    return open_source(entry.path, entry.format, entry.label_table, entry.image_folder)
