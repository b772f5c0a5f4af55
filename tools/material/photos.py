"""The recipe's backgrounds: photographs with no writing in them."""

from pathlib import Path

from PIL import Image

from material.packages import Packages, matching

_OBJECTS = "astronaut brick camera chelsea coffee coins grass gravel motorcycle_left"


def gather(packages: Packages, folder: Path) -> None:
    files = matching(packages.debian("lomiri-wallpapers-16.04"), "*.jpg")
    files += matching(packages.debian("mate-backgrounds"), "nature/*.jpg")
    files += matching(packages.debian("plasma-workspace-wallpapers"), "images/2560x1600.jpg")
    files += matching(packages.pypi("scikit-image"), " ".join(f"{name}.png" for name in _OBJECTS.split()))
    for number, file in enumerate(files):
        photo = Image.open(file).convert("RGB")
        photo.thumbnail((1024, 1024))
        photo.save(folder / f"{number:02}.jpg", quality=90)
