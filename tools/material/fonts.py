"""Collect the open fonts that the bundled model is trained on into one folder.

    sudo apt-get install $(python tools/gather_fonts.py --packages)
    python tools/gather_fonts.py runs/fonts

The display fonts come from Google Fonts' npm packages, so `npm` must be on the PATH. Each font is cut down
to the default alphabet and its traditional forms, which makes the folder small enough to copy around.
"""

import argparse
import subprocess
import tarfile
import tempfile
from pathlib import Path

from fontTools import subset
from opencc import OpenCC

from crnn.alphabet_files import load_alphabet
from crnn.synth.fonts import face_index

DEBIAN = {
    "fonts-noto-cjk": "NotoS*CJK-Regular.ttc NotoS*CJK-Bold.ttc",
    "fonts-noto-cjk-extra": "NotoSansCJK-[LM]*.ttc NotoS*CJK-Black.ttc NotoSerifCJK-ExtraLight.ttc",
    "fonts-wqy-microhei": "wqy-microhei.ttc",
    "fonts-wqy-zenhei": "wqy-zenhei.ttc",
    "fonts-arphic-gbsn00lp": "gbsn00lp.ttf",
    "fonts-arphic-gkai00mp": "gkai00mp.ttf",
    "fonts-arphic-uming": "uming.ttc",
    "fonts-arphic-ukai": "ukai.ttc",
    "fonts-lxgw-wenkai": "LXGWWenKai-Bold.ttf LXGWWenKai-Light.ttf",
    "fonts-smiley-sans": "SmileySans-Oblique.ttf",
    "fonts-cns11643-kai": "TW-Kai-98_1.ttf",
    "fonts-cwtex-fs": "cwfs.ttf",
    "fonts-unifont": "unifont.otf",
    "fonts-liberation": "Liberation*.ttf",
    "fonts-dejavu": "DejaVuSans.ttf DejaVuSans-Bold.ttf DejaVuSerif.ttf DejaVuSansMono.ttf",
    "fonts-urw-base35": "Nimbus*-Regular.otf Nimbus*-Bold.otf URWGothic-[BD]??[ki].otf C059-Roman.otf",
    "fonts-crosextra-carlito": "Carlito-Regular.ttf Carlito-Bold.ttf",
    "fonts-open-sans": "OpenSans-Regular.ttf OpenSans-ExtraBold.ttf OpenSans-CondBold.ttf",
    "fonts-roboto-unhinted": "Roboto-Light.ttf Roboto-Medium.ttf RobotoCondensed-Bold.ttf",
    "fonts-comic-neue": "ComicNeue-Bold.otf",
}
GOOGLE_FONTS = {
    "chiron-goround-tc": "*_[48]00*.ttf",
    "dela-gothic-one": "*.ttf",
    "ma-shan-zheng": "*.ttf",
    "zcool-kuaile": "*.ttf",
    "zcool-qingke-huangyou": "*.ttf",
    "zcool-xiaowei": "*.ttf",
    "zhi-mang-xing": "*.ttf",
}


def matching(folder: Path, patterns: str) -> list[Path]:
    files = []
    for pattern in patterns.split():
        found = sorted(folder.rglob(pattern))
        if not found:
            raise SystemExit(f"no {pattern} under {folder}; install the packages that --packages lists")
        files += found
    return files


def download(package: str, folder: Path) -> Path:
    command = ["npm", "pack", "--silent", f"@expo-google-fonts/{package}"]
    archive = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()
    with tarfile.open(folder / archive) as tar:
        tar.extractall(folder / package, filter="data")
    return folder / package


def cut_down(file: Path, text: str, folder: Path) -> None:
    options = subset.Options(font_number=face_index(file), hinting=False, layout_features=[])
    options.notdef_outline, options.name_IDs = True, ["*"]
    font = subset.load_font(file, options)
    subsetter = subset.Subsetter(options)
    subsetter.populate(text=text)
    subsetter.subset(font)
    font.save(folder / (file.stem + (".otf" if "CFF " in font else ".ttf")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("runs/fonts"))
    parser.add_argument("--packages", action="store_true", help="list the Debian packages and stop")
    args = parser.parse_args()
    if args.packages:
        print(*DEBIAN)
        return
    chars = load_alphabet("default").chars
    traditional = OpenCC("s2tw")
    text = "".join(chars) + "".join(map(traditional.convert, chars))
    args.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        files = matching(Path("/usr/share/fonts"), " ".join(DEBIAN.values()))
        for package, patterns in GOOGLE_FONTS.items():
            files += matching(download(package, Path(scratch)), patterns)
        for file in files:
            print(file.name, flush=True)
            cut_down(file, text, args.folder)


if __name__ == "__main__":
    main()
