"""The numbers, codes, formulas and pinyin that documents and labels are full of."""

import re
import string
from random import Random

from crnn.files.alphabets import BRACKETED, LOWERED, RAISED, TONES

_UNITS = [
    *"元元个件人次天岁年月日号名分折克米级期层页套张只倍度%%%℃℃°‰㎡gLmVWGAΩ",
    *("万元", "亿元", "千克", "厘米", "毫升", "小时"),
    *("kg", "mg", "ml", "mL", "cm", "mm", "km", "kW", "Hz", "mAh", "GB"),
]
_SI_UNITS = [
    *("m²", "m³", "cm²", "cm³", "mm²", "km²", "m³/h", "kg/m³", "g/cm³", "m/s²", "km/h", "r/min", "MPa", "dB"),
    *("μm", "μg", "μL", "μF", "μA", "μs", "μg/L", "μg/m³", "μmol/L", "mg/L", "mmol/L", "Ω", "kΩ", "MΩ", "℃"),
]
_MEASURES = (
    "长度 宽度 面积 体积 容积 重量 浓度 含量 密度 温度 电压 电流 电阻 功率 压力 流量 厚度 直径 误差 精度 规格"
)
_ROMAN = "ⅠⅠⅠⅡⅡⅡⅢⅢⅢⅣⅣⅤⅤⅥⅦⅧⅨⅩⅪⅫ"
_CIRCLED = "①②③④⑤⑥⑦⑧⑨⑩" * 3 + "⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳"
_RAISE, _LOWER = str.maketrans("0123456789+-n", RAISED), str.maketrans("0123456789", LOWERED)
_ELEMENTS = "H H H C C C O O O O N N S P K F I Cl Na Ca Fe Al Cu Mg Zn Si Mn Ba Ag Br Cr Ti Li Pb Ni"
_INITIALS = "b p m f d t n l g k h j q x zh ch sh r z c s y w "
_FINALS = (
    "a o e i i i u u ü ü ai ei ui ao ou iu ie üe ue er an en in un "
    "ang eng ing ong ia iao ian iang ua uo uai uan"
)


def digits(rng: Random, count: int) -> str:
    """Digits with more zeros and repeats than chance gives, since doubles are what CTC loses."""
    text = ""
    while len(text) < count:
        text += rng.choice("00112" + string.digits) * rng.choice((1, 1, 1, 1, 1, 1, 2, 2, 3))
    return text[:count]


def number(rng: Random) -> str:
    whole = rng.choice("1123456789") + digits(rng, rng.choice((0, 0, 0, 1, 1, 1, 2, 2, 3, 4)))
    return (
        whole if rng.random() < 0.8 else f"{rng.choice((whole, whole, '0'))}.{digits(rng, rng.randint(1, 2))}"
    )


def quantity(rng: Random) -> str:
    span = rng.choice("-~×/*+±") + number(rng) if rng.random() < 0.12 else ""
    return number(rng) + span + rng.choice(_UNITS if rng.random() < 0.75 else _SI_UNITS)


def measurement(rng: Random) -> str:
    sign = rng.choice(("", "", "", "", "：", "≤", "≥", "±", "<", "≈", "-", "Φ"))
    return rng.choice(("", rng.choice(_MEASURES.split()))) + sign + number(rng) + rng.choice(_SI_UNITS)


def numbered(rng: Random, word: str) -> str:
    """`word` with a Roman or a circled numeral."""
    roman, kind = rng.choice(_ROMAN), rng.choice("级类型期区段号度卷章部")
    return rng.choice(
        (
            word + roman,
            roman + kind + word,
            word + roman + kind,
            f"第{roman}{kind}",
            rng.choice(_CIRCLED) + word,
        )
    )


def readout(rng: Random) -> str:
    """What a meter, a clock or a date coder shows."""
    day = rng.choice(("", "-", ".", "/", " ")).join(
        (str(rng.randint(2000, 2039)), f"{rng.randint(1, 12):02}", f"{rng.randint(1, 31):02}")
    )
    clock = ":".join(f"{rng.randrange(top):02}" for top in (24, 60, 60)[: rng.randint(2, 3)])
    figure = rng.choice(("", "", "", "-")) + "".join(rng.choices(string.digits, k=rng.randint(1, 6)))
    decimal = f"{figure}.{digits(rng, rng.randint(1, 3))}"
    return rng.choice(
        (day, day, clock, f"{day} {clock}", figure, figure, decimal, decimal, code(rng).upper())
    )


def amount(rng: Random) -> str:
    if rng.random() < 0.15:
        places = ("万", "仟", "佰", "拾", "元")[rng.randrange(5) :]
        return "".join(rng.choice("壹贰叁肆伍陆柒捌玖") + place for place in places) + "整"
    value = int(10 ** rng.uniform(0, 7)) + rng.choice((0, 0, 0.5, rng.random()))
    return rng.choice(("", "", "", "", "￥", "¥", "¥", "¥", "¥", "$", "$", "€", "£")) + format(
        value, rng.choice((",.2f", ".2f", ".0f"))
    )


def date(rng: Random) -> str:
    year, month, day = rng.randint(1950, 2035), rng.randint(1, 12), rng.randint(1, 31)
    clock = f"{rng.randrange(24):02}:{rng.randrange(60):02}"
    mark = rng.choice("-./")
    spelt = "".join("〇一二三四五六七八九"[int(digit)] for digit in str(year))
    return rng.choice(
        (
            f"{year}年{month}月{day}日",
            f"{year}年{month:02}月{day:02}日",
            f"{year} 年 {month} 月 {day} 日",
            f"{year}年{month}月",
            f"{year}{mark}{month:02}{mark}{day:02}",
            f"{year}{mark}{month}{mark}{day}",
            f"{year}{mark}{month}",
            f"{year}.{month:02}-{year + rng.randrange(5)}.{rng.randint(1, 12):02}",
            f"{year}-{month:02}-{day:02} {clock}",
            f"{spelt}年{rng.choice('一二三四五六七八九十')}月",
            clock,
        )
    )


def code(rng: Random) -> str:
    def letters(count: int) -> str:
        return "".join(rng.choices(string.ascii_uppercase, k=count))

    kind = rng.randrange(8)
    if kind == 0:
        return "1" + digits(rng, 10)
    if kind == 1:
        return f"0{digits(rng, rng.randint(2, 3))}-{digits(rng, 8)}"
    if kind == 2:
        return digits(rng, rng.randint(4, 18))
    if kind == 3:
        return (
            letters(rng.randint(1, 4)) + rng.choice(("", "", "-", "/", "_")) + digits(rng, rng.randint(1, 7))
        )
    if kind == 4:
        return letters(rng.randint(1, 5))
    if kind == 5:  # Brackets among digits pass for ones.
        opening, closing = rng.choice(("[]", "[]", "()", "〔〕", "【】"))
        return opening + digits(rng, rng.randint(1, 4)) + closing + digits(rng, rng.randint(0, 4))
    if kind == 6:
        born = f"{rng.randint(1940, 2025)}{rng.randint(1, 12):02}{rng.randint(1, 31):02}"
        return digits(rng, 6) + born + digits(rng, 3) + rng.choice("XXXXx" + string.digits)
    return "".join(rng.choices(string.ascii_letters + string.digits * 2, k=rng.randint(3, 10)))


def bullet(rng: Random) -> str:
    count = rng.choice((str(rng.randint(1, 9)), str(rng.randint(1, 30)), rng.choice("一二三四五六七八九十")))
    marked = (
        f"{count}、",
        f"{count}.",
        f"{count}. ",
        f"（{count}）",
        f"({count})",
        f"{count}）",
        f"第{count}条",
    )
    return rng.choice(
        (
            *marked,
            f"{rng.randint(1, 9)}.{rng.randint(1, 9)}",
            rng.choice(_CIRCLED),
            rng.choice(BRACKETED[:12] + BRACKETED),
            rng.choice("□□☑■●★◆*"),
        )
    )


def signed(rng: Random) -> str:
    return rng.choice("---++±") + number(rng) + rng.choice(("", "", "", "%", "℃"))


def cell(rng: Random) -> str:
    """What a table's cell holds."""
    digit, mark = (
        rng.choice(string.digits),
        rng.choice(("-", "--", "/", "—", "√", "×", "+", "一", "十", "无")),
    )
    return rng.choice(
        (digit, digit, digit, number(rng), number(rng), signed(rng), signed(rng), value(rng), mark)
    )


def value(rng: Random) -> str:
    return rng.choice(
        (number, number, signed, *[quantity] * 4, amount, amount, date, date, code, code, code)
    )(rng)


def science(rng: Random) -> str:
    digit, letter = rng.choice("0123456789"), rng.choice("abcxyzmnrtkvAFRSTVPKLEα")
    index = rng.choice((digit, digit, digit, str(rng.randint(10, 39))))
    power = (rng.choice(("", "", "", "-")) + index).translate(_RAISE)
    unit = rng.choice(("", "", "", "", "/L", "Pa", "m", "kg", "J", "mol/L", "个"))
    return rng.choice(
        (
            f"{rng.randint(1, 9)}.{digits(rng, rng.randint(1, 2))}×10{power}{unit}",
            f"{rng.choice((number(rng), '10', '2'))}{rng.choice((power, power, power, 'ⁿ'))}",
            letter + power + rng.choice(("", rng.choice("+-=") + rng.choice((digit, letter)))),
            letter + index.translate(_LOWER) + rng.choice(("", "", f"={number(rng)}")),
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
