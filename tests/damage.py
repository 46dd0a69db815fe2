"""Ways in which a stored version goes bad, each with the words that must explain its refusal."""

import json
from functools import partial

FILES = ("manifest.json", "members.joblib", "validation.joblib", "estimators.joblib")


def truncate(name, folder):
    content = (folder / name).read_bytes()
    (folder / name).write_bytes(content[: len(content) // 2])


def flip_a_byte(name, folder):
    content = bytearray((folder / name).read_bytes())
    content[len(content) // 2] ^= 0xFF
    (folder / name).write_bytes(content)


def delete(name, folder):
    (folder / name).unlink()


def edit_manifest(folder, **changes):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


DAMAGE = {
    **{f"{name} truncated": (partial(truncate, name), name) for name in FILES},
    **{f"{name} flipped": (partial(flip_a_byte, name), name) for name in FILES},
    **{f"{name} deleted": (partial(delete, name), name) for name in FILES[:3]},
    "manifest edited": (partial(edit_manifest, default_combiner="stacking"), "checksum"),
    "too new": (partial(edit_manifest, format=999), "Upgrade Votary"),
}
