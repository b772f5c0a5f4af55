"""What each kind of image tends to look like. Single numbers are probabilities, pairs are ranges."""

from dataclasses import dataclass

Range = tuple[float, float]


@dataclass(frozen=True)
class Style:
    # Type
    darkness_bias: float = 0  # A font's chance grows with its darkness to this power.
    body_type: float = 1  # How many times likelier a font for running text is than a decorative one.
    bolder: float = 0
    thinner: float = 0
    rounded: float = 0
    spread: float = 0
    jittered: float = 0
    displayed: float = 0  # Seven segments or a dot matrix, where they can show the text.
    slanted: float = 0
    reshaped: float = 0  # Strokes moved within their characters, as another typeface would.
    stretch: float = 0.06  # Standard deviation of the log of the width.
    condensed: float = 0  # To about half the width, as a receipt's double-height lines are.
    spaced: float = 0
    uneven: float = 0  # Runs of other sizes or baselines.
    half_width: float = 0  # Latin letters squeezed into half an em each, as in SimSun.
    crowded: float = 0  # Characters touch.
    # Surroundings
    margin: Range = (0.05, 0.2)  # In em.
    loose: float = 0
    loose_by: Range = (0.9, 0.5)  # The most that a loose crop adds at a side and at the top, in em.
    clipped: float = 0  # The crop cuts into the text's top or bottom, or into an end.
    rules: float = 0
    borders: float = 0
    badges: float = 0
    buttons: float = 0  # A rounded outline around a short text.
    dusty: float = 0
    neighbours: float = 0
    # Camera
    tilted: float = 0
    tilt: float = 0.06  # How far a corner moves, in heights.
    rotated: float = 0  # Up to 8 degrees, in an upright box.
    arched: float = 0
    bent: float = 0  # Along an arc of up to 100 degrees, or towards a book's spine.
    # Paint
    coloured: float = 0
    inverted: float = 0
    textured: float = 0
    over_picture: float = 0
    effects: float = 0  # Outline, glow, shadow, hollow or graded letters.
    faint: float = 0
    uneven_light: float = 0
    watermarked: float = 0  # Other, faint text across the line.
    stamped: float = 0
    scratched: float = 0
    # Damage
    photocopied: float = 0
    blurred: float = 0
    blur: Range = (0.3, 0.7)  # In pixels at height 32.
    shaken: float = 0
    shrunk: float = 0
    shrunk_to: Range = (0.5, 0.9)
    binarised: float = 0
    noisy: float = 0
    noise: Range = (0.01, 0.05)  # Of the contrast.
    compressed: float = 0


# fmt: off
STYLES = {
    "clean": Style(tilted=0.5, tilt=0.04, inverted=0.2, blurred=0.4, noisy=0.5),
    "paper": Style(
        darkness_bias=-1, body_type=4, bolder=0.17, thinner=0.15, rounded=0.06, spread=0.05, jittered=0.04,
        slanted=0.06, reshaped=0.2, stretch=0.1, condensed=0.025, spaced=0.12, uneven=0.1, half_width=0.2,
        margin=(-0.02, 0.25), loose=0.14, clipped=0.12, rules=0.22, borders=0.05, dusty=0.1, neighbours=0.17,
        tilted=0.15, rotated=0.05, arched=0.02, bent=0.05,
        coloured=0.08, inverted=0.02, textured=0.1, uneven_light=0.12,
        watermarked=0.06, stamped=0.06, scratched=0.02, photocopied=0.45,
        blurred=0.22, blur=(0.3, 1.0), shaken=0.02, shrunk=0.22, shrunk_to=(0.36, 0.9), binarised=0.08,
        noisy=0.3, noise=(0.01, 0.1), compressed=0.3,
    ),
    "cell": Style(
        darkness_bias=-1, body_type=6, bolder=0.1, thinner=0.1, slanted=0.04, reshaped=0.1, half_width=0.2,
        margin=(0.05, 0.4), loose=0.9, loose_by=(4, 0.85), rules=0.15, borders=0.65, dusty=0.1, tilted=0.1,
        coloured=0.15, inverted=0.06, textured=0.05, uneven_light=0.1, photocopied=0.25,
        blurred=0.2, shrunk=0.4, shrunk_to=(0.36, 0.9), binarised=0.05, noisy=0.2, compressed=0.3,
    ),
    "pen": Style(
        darkness_bias=-2, body_type=0.15, thinner=0.4, jittered=0.9, spread=0.3, slanted=0.5, reshaped=1,
        stretch=0.15, spaced=0.1, crowded=0.3, margin=(0.02, 0.35), loose=0.2, rules=0.1, neighbours=0.1,
        tilted=0.4, rotated=0.1, arched=0.4, uneven_light=0.1, photocopied=0.3,
        blurred=0.2, shrunk=0.1, noisy=0.2, compressed=0.3,
    ),
    "screen": Style(
        body_type=4, bolder=0.1, slanted=0.04, reshaped=0.1, stretch=0.04, spaced=0.04, half_width=0.12,
        condensed=0.01, buttons=0.1,
        margin=(0.02, 0.4), loose=0.3, clipped=0.05, rules=0.15, borders=0.08, neighbours=0.08,
        coloured=0.5, inverted=0.35, textured=0.05, effects=0.05, watermarked=0.03,
        shrunk=0.6, shrunk_to=(0.36, 0.9), compressed=0.3,
    ),
    "shop": Style(
        darkness_bias=0.9, body_type=1.6, bolder=0.28, thinner=0.06, rounded=0.12, spread=0.2, jittered=0.07,
        slanted=0.13, reshaped=0.35, stretch=0.18, spaced=0.08, uneven=0.1, half_width=0.08, crowded=0.12,
        condensed=0.02, buttons=0.025,
        margin=(-0.05, 0.12), loose=0.04, clipped=0.3, rules=0.05, borders=0.04, badges=0.03, neighbours=0.08,
        tilted=0.25, rotated=0.02, arched=0.04, bent=0.015,
        coloured=0.85, inverted=0.45, textured=0.4, over_picture=0.08, effects=0.38, faint=0.1,
        uneven_light=0.12, watermarked=0.04, scratched=0.04,
        blurred=0.22, blur=(0.3, 1.2), shrunk=0.5, shrunk_to=(0.24, 0.8),
        noisy=0.2, compressed=0.55,
    ),
    "photo": Style(
        darkness_bias=0.8, body_type=2, bolder=0.25, rounded=0.1, spread=0.12, jittered=0.03,
        slanted=0.1, reshaped=0.3, stretch=0.22, spaced=0.1, uneven=0.05, half_width=0.1, crowded=0.04,
        condensed=0.02, buttons=0.01,
        margin=(-0.04, 0.2), loose=0.1, clipped=0.22, rules=0.1, borders=0.04, dusty=0.04, neighbours=0.15,
        tilted=0.75, tilt=0.12, rotated=0.08, arched=0.12, bent=0.07,
        coloured=0.8, inverted=0.45, textured=0.45, effects=0.15, faint=0.05, uneven_light=0.6,
        watermarked=0.04, scratched=0.04,
        blurred=0.55, blur=(0.4, 1.5), shaken=0.15, shrunk=0.62, shrunk_to=(0.25, 0.75),
        noisy=0.55, noise=(0.01, 0.08), compressed=0.6,
    ),
    "video": Style(
        darkness_bias=0.6, bolder=0.2, rounded=0.08, spread=0.12, jittered=0.04,
        slanted=0.1, reshaped=0.25, stretch=0.13, spaced=0.08, uneven=0.03, half_width=0.06, crowded=0.05,
        margin=(-0.04, 0.2), loose=0.08, clipped=0.18, neighbours=0.04, tilted=0.1,
        coloured=0.9, over_picture=1, effects=0.5, faint=0.4,
        blurred=0.2, blur=(0.3, 0.9), shrunk=0.4, shrunk_to=(0.36, 0.9), noisy=0.1, compressed=0.6,
    ),
    "display": Style(
        displayed=0.85, bolder=0.1, slanted=0.3, stretch=0.15,
        margin=(0.02, 0.3), loose=0.1, clipped=0.03, borders=0.1, dusty=0.05,
        tilted=0.4, rotated=0.05, arched=0.1,
        coloured=0.5, inverted=0.35, textured=0.3, effects=0.05, uneven_light=0.4,
        blurred=0.4, blur=(0.3, 1.2), shrunk=0.25, noisy=0.4, compressed=0.4,
    ),
}
# fmt: on
