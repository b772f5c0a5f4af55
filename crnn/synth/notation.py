"""Exponents, subscripts and pinyin."""

import re
from random import Random

from crnn.files.alphabets import LOWERED, RAISED, TONES
from crnn.synth import fields

_RAISE, _LOWER = str.maketrans("0123456789+-n", RAISED), str.maketrans("0123456789", LOWERED)
_ELEMENTS = "H H H C C C O O O O N N S P K F I Cl Na Ca Fe Al Cu Mg Zn Si Mn Ba Ag Br Cr Ti Li Pb Ni"
_INITIALS = "b p m f d t n l g k h j q x zh ch sh r z c s y w "
_FINALS = (
    "a o e i i i u u ü ü ai ei ui ao ou iu ie üe ue er an en in un "
    "ang eng ing ong ia iao ian iang ua uo uai uan"
)


def science(rng: Random) -> str:
    digit, letter = rng.choice("0123456789"), rng.choice("abcxyzmnrtkvAFRSTVPKLEα")
    index = rng.choice((digit, digit, digit, str(rng.randint(10, 39))))
    power = (rng.choice(("", "", "", "-")) + index).translate(_RAISE)
    unit = rng.choice(("", "", "", "", "/L", "Pa", "m", "kg", "J", "mol/L", "个"))
    return rng.choice(
        (
            f"{rng.randint(1, 9)}.{fields.digits(rng, rng.randint(1, 2))}×10{power}{unit}",
            f"{rng.choice((fields.number(rng), '10', '2'))}{rng.choice((power, power, power, 'ⁿ'))}",
            letter + power + rng.choice(("", rng.choice("+-=") + rng.choice((digit, letter)))),
            letter + index.translate(_LOWER) + rng.choice(("", "", f"={fields.number(rng)}")),
            _formula(rng),
            _formula(rng),
            _formula(rng) + rng.choice(("+" + _formula(rng), rng.choice(("", "²", "³")) + rng.choice("⁺⁻"))),
        )
    )


def _formula(rng: Random) -> str:
    def count() -> str:
        return rng.choice(("", "", "2", "2", "3", "4", str(rng.randint(2, 9)), str(rng.randint(5, 24))))

    parts = [element + count() for element in rng.sample(_ELEMENTS.split(), rng.choice((1, 2, 2, 2, 3, 3)))]
    if len(parts) == 3 and rng.random() < 0.25:
        parts[1:] = [f"({parts[1]}{parts[2]}){rng.randint(2, 4)}"]
    return "".join(parts).translate(_LOWER)


def pinyin(rng: Random, syllables: int) -> str:
    """Some syllables are not Mandarin's, which keeps the model reading letters."""
    joins, text = rng.choice((0, 0, 0.5)), ""
    for _ in range(syllables):
        final = rng.choice(_FINALS.split())
        if rng.random() < 0.92:
            # The mark goes on a or e, on the o of ou, or else on the last vowel.
            place = re.search("[ae]|o(?=u)|[iouü](?![aeiou])", final)
            assert place
            final = final[: place.start()] + rng.choice(TONES[place[0]]) + final[place.end() :]
        text += rng.choice(_INITIALS.split(" ")) + final + ("" if rng.random() < joins else " ")
    return (text[0].upper() + text[1:] if text[0].isascii() and rng.random() < 0.15 else text).strip()
