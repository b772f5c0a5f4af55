"""What each kind of image tends to look like. Single numbers are probabilities, pairs are ranges."""

from dataclasses import dataclass

Range = tuple[float, float]


@dataclass(frozen=True)
class Look:
    # Type
    darkness_bias: float = 0  # A face's chance grows with its darkness to this power.
    bolder: float = 0
    slanted: float = 0
    reshaped: float = 0  # Strokes moved within their characters, as another typeface would.
    stretch: float = 0.06  # Standard deviation of the log of the width.
    spaced: float = 0
    uneven: float = 0  # Runs of other sizes or baselines.
    # Surroundings
    margin: Range = (0.05, 0.2)  # In em.
    loose: float = 0
    rules: float = 0
    neighbours: float = 0
    # Camera
    tilted: float = 0
    tilt: float = 0.06  # How far a corner moves, in heights.
    # Paint
    coloured: float = 0
    inverted: float = 0
    textured: float = 0
    effects: float = 0  # Outline, glow, shadow, hollow or graded letters.
    faint: float = 0
    uneven_light: float = 0
    # Damage
    photocopied: float = 0
    blurred: float = 0
    blur: Range = (0.3, 0.7)  # In pixels at height 32.
    shaken: float = 0
    shrunk: float = 0
    shrunk_to: Range = (0.5, 0.9)
    noisy: float = 0
    noise: Range = (0.01, 0.05)  # Of the contrast.
    compressed: float = 0


# fmt: off
LOOKS = {
    "clean": Look(tilted=0.5, tilt=0.04, inverted=0.2, blurred=0.4, noisy=0.5),
    "paper": Look(
        darkness_bias=-1, bolder=0.2, slanted=0.06, reshaped=0.25, spaced=0.12, uneven=0.08,
        margin=(0.02, 0.3), loose=0.12, rules=0.3, neighbours=0.12, tilted=0.2,
        coloured=0.08, inverted=0.02, textured=0.1, uneven_light=0.12, photocopied=0.35,
        blurred=0.25, blur=(0.3, 1.0), shaken=0.02, shrunk=0.18, shrunk_to=(0.45, 0.9),
        noisy=0.35, noise=(0.01, 0.1), compressed=0.3,
    ),
    "screen": Look(
        bolder=0.1, slanted=0.03, reshaped=0.2, stretch=0.03, spaced=0.04,
        margin=(0.02, 0.4), loose=0.3, rules=0.15, neighbours=0.08,
        coloured=0.5, inverted=0.35, textured=0.05, effects=0.05,
        shrunk=0.6, shrunk_to=(0.42, 0.9), compressed=0.3,
    ),
    "shop": Look(
        darkness_bias=1.2, bolder=0.3, slanted=0.13, reshaped=0.35,
        stretch=0.17, spaced=0.1, uneven=0.1,
        margin=(-0.04, 0.14), loose=0.04, rules=0.08, neighbours=0.06, tilted=0.25,
        coloured=0.85, inverted=0.45, textured=0.45, effects=0.36, faint=0.14, uneven_light=0.1,
        blurred=0.2, blur=(0.3, 1.1), shrunk=0.45, shrunk_to=(0.3, 0.85),
        noisy=0.2, compressed=0.55,
    ),
    "photo": Look(
        darkness_bias=0.8, bolder=0.25, slanted=0.1, reshaped=0.35,
        stretch=0.22, spaced=0.1, uneven=0.05,
        margin=(-0.04, 0.22), loose=0.1, rules=0.12, neighbours=0.15, tilted=0.85, tilt=0.13,
        coloured=0.8, inverted=0.45, textured=0.5, effects=0.18, faint=0.05, uneven_light=0.6,
        blurred=0.55, blur=(0.4, 1.5), shaken=0.15, shrunk=0.6, shrunk_to=(0.28, 0.8),
        noisy=0.6, noise=(0.01, 0.09), compressed=0.6,
    ),
}
# fmt: on
