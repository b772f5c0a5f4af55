"""Flags that several commands share."""

import argparse
import os
from typing import Any

import crnn

_FOREIGN = ("alphabet", "preset", "width", "mean", "std")


def add_source_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", metavar="NAME", help="the label format, where detection cannot tell")
    parser.add_argument("--label-table", metavar="FILE", help="the character table of an index list (360CC)")
    parser.add_argument(
        "--image-folder", metavar="FOLDER", help="where a list's images are, if they are not found"
    )


def add_checkpoint_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--checkpoint",
        default="pretrained",
        help="a file, a folder, or a name such as pp-ocrv6-small (default: the bundled model)",
    )
    add_foreign_options(parser)


def add_foreign_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("another project's checkpoint")
    group.add_argument("--alphabet", metavar="FILE", help="its characters, in order")
    group.add_argument(
        "--preset", metavar="NAME", help="crnn-pytorch, chineseocr, sierkinhane, clovaai or easyocr"
    )
    group.add_argument("--width", metavar="N|keep", help="stretch images to N pixels, or keep their ratio")
    group.add_argument("--mean", type=float, help="subtracted from pixels that run from 0 to 1")
    group.add_argument("--std", type=float, help="what they are then divided by")


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="cpu, cuda, cuda:N or mps (default: the best at hand)")
    group = parser.add_argument_group("decoding")
    add_lm_option(group)
    group.add_argument("--allow", metavar="CHARS", help="read only these characters, such as 0123456789")
    group.add_argument("--pattern", metavar="REGEX", help="read the likeliest text that matches this in full")
    group.add_argument("--choices", metavar="FILE", help="read the likeliest line of this file")
    group.add_argument("--alternatives", type=int, default=0, metavar="N", help="give the N likeliest texts")
    group.add_argument(
        "--no-second-look", action="store_true", help="never trim, straighten or turn an uncertain line"
    )


def add_detector_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--detector",
        help="finds the lines of pages: a name such as pp-ocrv6-tiny, PP-OCR's folder, or an .onnx file",
    )


def add_password_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--password",
        default=os.environ.get("CRNN_PDF_PASSWORD"),
        help="opens locked PDFs (default: CRNN_PDF_PASSWORD, which other users cannot see)",
    )


def add_lm_option(parser: Any) -> None:
    parser.add_argument(
        "--lm",
        metavar="none|builtin|FILE",
        help="the language model; FILE adds your text or words (default: the checkpoint's)",
    )


def add_config_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE_OR_NAME", help="a YAML file, or a bundled config's name")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="such as train.lr=1e-3")


def foreign_options(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in _FOREIGN if getattr(args, name) is not None}


def source_options(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in ("format", "label_table", "image_folder")}


def decoding_options(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in ("allow", "pattern", "choices", "alternatives")}


def load_recognizer(
    args: argparse.Namespace, checkpoint: str | None = None, described: bool = True
) -> "crnn.Recognizer":
    return crnn.Recognizer.load(
        checkpoint or args.checkpoint,
        device=args.device,
        lm=args.lm,
        second_look=not args.no_second_look,
        **foreign_options(args) if described else {},
    )
