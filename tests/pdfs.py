"""Small PDFs, written out object by object, and other documents."""

import hashlib
import io

from PIL import TiffImagePlugin

_PADDING = bytes.fromhex("28bf4e5e4e758a4164004e56fffa01082e2e00b6d0683e802f0ca9fe6453697a")
_ID, _PERMISSIONS = b"0123456789abcdef", -4


def encoded(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def tiff(*frames):
    """Of images, each with its tags."""
    with TiffImagePlugin.AppendingTiffWriter(file := io.BytesIO(), new=True) as writer:
        for image, tags in frames:
            image.save(writer, "TIFF", tiffinfo=tags)
            writer.newFrame()
    return file.getvalue()


def scan(data, filter, size, entries="/ColorSpace/DeviceGray/BitsPerComponent 8"):
    """A page that one picture fills, at 200 dpi."""
    width, height = (side * 72 / 200 for side in size)
    picture = f"/Subtype/Image/Width {size[0]}/Height {size[1]}/Filter{filter}{entries}"
    return (
        (width, height),
        f"q {width} 0 0 {height} 0 0 cm /X Do Q",
        "<</Type/Font/Subtype/Type1/BaseFont/Courier>>",
        (picture, data),
    )


def typeset(codes, name, encoding, ordering, to_unicode=None):
    """A page of one line, in a font that is only named."""
    descriptor = f"<</FontName/{name}/Flags 6/FontBBox[0 -200 1000 900]/Ascent 880/Descent -120/StemV 60>>"
    kind = "CIDFontType2" if to_unicode else "CIDFontType0"
    font = (
        f"<</Type/Font/Subtype/Type0/BaseFont/{name}/Encoding/{encoding}{'/ToUnicode @' * bool(to_unicode)}"
        f"/DescendantFonts[<</Type/Font/Subtype/{kind}/BaseFont/{name}/FontDescriptor{descriptor}"
        f"/CIDSystemInfo<</Registry(Adobe)/Ordering({ordering})/Supplement 0>>>>]>>"
    )
    pairs = "".join(f"<{code:04x}><{ord(char):04x}>" for code, char in enumerate(to_unicode or "", 1))
    cmap = f"begincmap {len(to_unicode or '')} beginbfchar {pairs} endbfchar endcmap"
    return (300, 100), f"BT /F 14 Tf 30 45 Td <{codes.hex()}> Tj ET", font, ("", cmap.encode())


def pdf(*pages, password=None):
    """With a password, even an empty one, it is encrypted by the standard's revision 2."""
    objects, key = [], None
    if password is not None:
        padded = (password.encode() + _PADDING)[:32]
        owner = _rc4(hashlib.md5((b"owner" + _PADDING)[:32]).digest()[:5], padded)
        key = hashlib.md5(padded + owner + _PERMISSIONS.to_bytes(4, "little", signed=True) + _ID).digest()[:5]

    def add(entries, stream=None):
        number, tail = len(objects) + 1, b""
        if stream is not None:
            if key:
                stream = _rc4(
                    hashlib.md5(key + number.to_bytes(3, "little") + bytes(2)).digest()[:10], stream
                )
            entries, tail = f"{entries}/Length {len(stream)}", b"\nstream\n" + stream + b"\nendstream"
        objects.append(f"{number} 0 obj\n<<{entries}>>".encode() + tail + b"\nendobj\n")
        return f"{number} 0 R"

    add("/Type/Catalog/Pages 2 0 R")
    add(f"/Type/Pages/Count {len(pages)}/Kids[{' '.join(f'{5 + 3 * at} 0 R' for at in range(len(pages)))}]")
    for (width, height), content, font, resource in pages:
        stream, contents = add(*resource), add("", content.encode())
        resources = f"<</XObject<</X {stream}>>/Font<</F {font.replace('@', stream)}>>>>"
        add(
            f"/Type/Page/Parent 2 0 R/MediaBox[0 0 {width} {height}]/Contents {contents}/Resources{resources}"
        )
    trailer = f"/Root 1 0 R/ID[<{_ID.hex()}><{_ID.hex()}>]"
    if key:
        user = _rc4(key, _PADDING).hex()
        trailer += "/Encrypt " + add(f"/Filter/Standard/V 1/R 2/P {_PERMISSIONS}/O<{owner.hex()}>/U<{user}>")
    body, table = b"%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for each in objects:
        table += f"{len(body):010} 00000 n \n"
        body += each
    return (
        body
        + f"{table}trailer\n<</Size {len(objects) + 1}{trailer}>>\nstartxref\n{len(body)}\n%%EOF\n".encode()
    )


def _rc4(key, data):
    state, j, out = list(range(256)), 0, bytearray()
    for i in range(256):
        j = (j + state[i] + key[i % len(key)]) % 256
        state[i], state[j] = state[j], state[i]
    j = 0
    for place, byte in enumerate(data, 1):
        i = place % 256
        j = (j + state[i]) % 256
        state[i], state[j] = state[j], state[i]
        out.append(byte ^ state[(state[i] + state[j]) % 256])
    return bytes(out)
