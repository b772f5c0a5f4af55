"""The recipe's fonts."""

import shutil
from pathlib import Path

from crnn.files.alphabets import load_alphabet
from material.made_fonts import PENS, write_bitmap_font, write_pen_font
from material.packages import Packages, matching

DEBIAN = {
    "fonts-noto-cjk": "NotoS*CJK-*.ttc",
    "fonts-noto-cjk-extra": "NotoSansCJK-[LMT]*.ttc NotoS*CJK-Black.ttc NotoSerifCJK-ExtraLight.ttc",
    "fonts-wqy-microhei": "wqy-microhei.ttc",
    "fonts-wqy-zenhei": "wqy-zenhei.ttc",
    "fonts-arphic-gbsn00lp": "*.ttf",
    "fonts-arphic-gkai00mp": "*.ttf",
    "fonts-arphic-bsmi00lp": "*.ttf",
    "fonts-arphic-bkai00mp": "*.ttf",
    "fonts-arphic-uming": "uming.ttc",
    "fonts-arphic-ukai": "ukai.ttc",
    "fonts-lxgw-wenkai": "LXGWWenKai-Bold.ttf LXGWWenKai-Light.ttf",
    "fonts-smiley-sans": "SmileySans-Oblique.ttf",
    "fonts-cns11643-kai": "TW-Kai-98_1.ttf",
    "fonts-cns11643-sung": "TW-Sung-98_1.ttf",
    "fonts-cwtex-fs": "*.ttf",
    "fonts-cwtex-yen": "*.ttf",
    "fonts-cwtex-heib": "*.ttf",
    "fonts-cwtex-ming": "*.ttf",
    "texlive-lang-chinese": "FandolFang-*.otf FandolHei-*.otf FandolKai-*.otf FandolSong-*.otf",
    "fonts-babelstone-han": "*.ttf",
    "fonts-hanazono": "HanaMinA.ttf",
    "fonts-seto": "setofont.ttf",
    "fonts-kouzan-mouhitsu": "kouzan-mouhitsu*.ttf",
    "fonts-aoyagi-kouzan-t": "*.ttf",
    "fonts-unifont": "unifont.otf",
    "fonts-liberation": "Liberation*.ttf",
    "fonts-dejavu-core": "DejaVu*.ttf",
    "fonts-urw-base35": "Nimbus*.otf URW*.otf [CP]05?-*.otf",
    "fonts-crosextra-carlito": "Carlito-*.ttf",
    "fonts-crosextra-caladea": "Caladea-*.ttf",
    "fonts-lato": "Lato-Regular.ttf Lato-Italic.ttf Lato-Black.ttf Lato-Light.ttf",
    "fonts-cmu": "cmunrm.ttf cmunti.ttf cmuntt.ttf",
    "fonts-dancingscript": "DancingScript-Bold.otf",
    "fonts-league-spartan": "LeagueSpartan-Bold.otf",
    "fonts-open-sans": "OpenSans-Regular.ttf OpenSans-ExtraBold.ttf OpenSans-CondBold.ttf",
    "fonts-roboto-unhinted": "Roboto-Light.ttf Roboto-Medium.ttf RobotoCondensed-Bold.ttf",
    "fonts-comic-neue": "ComicNeue-Bold.otf",
    "fonts-ocr-b": "OCRB.otf",
    "fonts-dseg": "DSEG7Classic-[BLR]*.ttf DSEG7Modern-[BLR]*.ttf DSEG7ClassicMini-Bold.ttf",
}
NPM = {
    "@expo-google-fonts/chiron-goround-tc": "*_[2479]00*.ttf",
    "@expo-google-fonts/cactus-classical-serif": "*.ttf",
    "@expo-google-fonts/chocolate-classical-sans": "*.ttf",
    "@expo-google-fonts/dela-gothic-one": "*.ttf",
    "@expo-google-fonts/ma-shan-zheng": "*.ttf",
    "@expo-google-fonts/zcool-kuaile": "*.ttf",
    "@expo-google-fonts/zcool-qingke-huangyou": "*.ttf",
    "@expo-google-fonts/zcool-xiaowei": "*.ttf",
    "@expo-google-fonts/zhi-mang-xing": "*.ttf",
    "@expo-google-fonts/kaisei-decol": "*_700*.ttf",
    "@expo-google-fonts/mochiy-pop-one": "*.ttf",
    "@expo-google-fonts/potta-one": "*.ttf",
    "@expo-google-fonts/reggae-one": "*.ttf",
    "@expo-google-fonts/rocknroll-one": "*.ttf",
    "@expo-google-fonts/yuji-syuku": "*.ttf",
    "@expo-google-fonts/yusei-magic": "*.ttf",
    "@expo-google-fonts/zen-maru-gothic": "*_[39]00*.ttf",
    "@ibm/plex-sans-sc": "hinted/*SC-Light.woff2 hinted/*SC-Text.woff2 hinted/*SC-Bold.woff2",
    "@fontsource/long-cang": "*-chinese-simplified-400-normal.woff2",
    "@fontsource/wdxl-lubrifont-sc": "*-chinese-simplified-400-normal.woff2",
    "@fontsource/huninn": "*-chinese-traditional-400-normal.woff2",
    "@fontsource/iansui": "*-chinese-traditional-400-normal.woff2",
    "@fontsource/fusion-pixel-12px-monospaced-sc": "*-latin-400-normal.woff2",
    "@expo-google-fonts/doto": "*_[469]00*.ttf",
    "@expo-google-fonts/anton": "*.ttf",
    "@expo-google-fonts/caveat": "*_500*.ttf",
    "@expo-google-fonts/lobster": "*.ttf",
    "@expo-google-fonts/montserrat": "*_300Light.ttf *_800ExtraBold.ttf",
    "@expo-google-fonts/orbitron": "*_700*.ttf",
    "@expo-google-fonts/oswald": "*_400*.ttf",
    "@expo-google-fonts/playfair-display": "*_500Medium.ttf",
}
# Never trained on, so that tools/bench_notation.py measures more than memory.
HELD_OUT = {
    "fonts-ipaexfont-gothic": "ipaexg.ttf",
    "fonts-ipaexfont-mincho": "ipaexm.ttf",
    "fonts-sil-charis": "CharisSIL-Regular.ttf CharisSIL-Bold.ttf",
    "fonts-cantarell": "Cantarell-Regular.otf",
    "fonts-linuxlibertine": "LinLibertine_R.otf LinBiolinum_R.otf",
}
BITMAP_PIXELS = {"wenquanyi_9pt.pcf": 12, "wenquanyi_10pt.pcf": 13, "wenquanyi_11pt.pcf": 15}


def gather(packages: Packages, folder: Path) -> None:
    for fetch, wanted in ((packages.debian, DEBIAN), (packages.npm, NPM)):
        for package, patterns in wanted.items():
            for file in matching(fetch(package), patterns):
                shutil.copy(file, folder)
    chars = load_alphabet("full").chars
    for name, pixels in BITMAP_PIXELS.items():
        write_bitmap_font(*matching(packages.debian("xfonts-wqy"), name), pixels, chars, folder)
    for pen in PENS:
        write_pen_font(packages.npm("hanzi-writer-data") / "package", pen, chars, folder)


def gather_held_out(packages: Packages, folder: Path) -> None:
    for package, patterns in HELD_OUT.items():
        for file in matching(packages.debian(package), patterns):
            shutil.copy(file, folder)
