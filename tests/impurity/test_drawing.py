from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.impurity.made_up import grown

SVG = "{http://www.w3.org/2000/svg}"


def texts(tree, tag="text"):
    return [element.text for element in ElementTree.fromstring(tree.svg()).iter(SVG + tag)]


def test_the_picture_shows_every_node():
    shown = texts(grown(["no", "no", "yes", "yes"], {"wind": [1, 2, 3, 4]}))
    assert {"All rows", "4 rows · entropy 1", "gain 1", "wind <= 2.5", "wind > 2.5"} <= set(shown)
    assert shown.count("yes") == 2  # In the legend and at its leaf.


@pytest.mark.parametrize(
    ("word", "shown"),
    [
        ("<script>", "<script>"),
        ('"]]>&amp;', '"]]>&amp;'),
        ("天气", "天气"),
        ("a\x00\x1b\nb", r"a\x00\x1b\nb"),
        ("\ud800\uffff", r"\ud800\uffff"),
    ],
)
def test_names_labels_and_categories_stay_text(word, shown):
    tree = grown([word + ".", "other"], {word: [word, "other"]})
    tags = {element.tag.removeprefix(SVG) for element in ElementTree.fromstring(tree.svg()).iter()}
    assert tags == {"svg", "title", "style", "g", "rect", "circle", "path", "text"}
    assert {f"{shown} = {shown}", shown + "."} <= set(texts(tree))
    assert f"{shown} = {shown}: y = {shown}. (1 row)" in tree.rules.splitlines()


def test_a_long_condition_keeps_its_threshold_and_is_whole_in_the_tooltip():
    tree = grown([0, 1], {"long " * 50: [1, 2]})
    [shortened] = [text for text in texts(tree) if text.endswith("<= 1.5")]
    assert "…" in shortened
    assert len(shortened) < 60
    assert any(text.startswith("long " * 50) for text in texts(tree, "title"))


@pytest.mark.parametrize("criterion", ["gini", "variance"])
def test_cards_lie_inside_the_picture_and_apart(criterion):
    random = np.random.default_rng(0)
    columns = {"n": random.normal(size=60), "w": random.choice(list("abc"), 60).tolist()}
    tree = grown(random.integers(0, 14, 60), columns, criterion=criterion)
    picture = ElementTree.fromstring(tree.svg())
    boxes = []
    for group in picture.iter(SVG + "g"):
        if (card := group.find(f"{SVG}rect[@class='vt-card']")) is not None:
            x, y = map(float, group.get("transform").removeprefix("translate(")[:-1].split())
            boxes.append((x, y, x + float(card.get("width")), y + float(card.get("height"))))
    assert len(boxes) == len(list(tree.walk()))
    assert max(box[2] for box in boxes) < float(picture.get("width"))
    assert max(box[3] for box in boxes) < float(picture.get("height"))
    for a, b in combinations(boxes, 2):
        assert a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1]
