"""Values printed in textbooks, or computed by Weka and rpart."""

import json

import pytest


def agrees(answer, expected, tolerance):
    if not isinstance(expected, dict):
        return answer == pytest.approx(expected, abs=tolerance, rel=0)
    return all(agrees(answer[key], value, tolerance) for key, value in expected.items())


def paths_of_tree(node, above=()):
    if not node["children"]:
        return {(*above, node["prediction"])}
    below = (paths_of_tree(child, (*above, child["condition"])) for child in node["children"])
    return set().union(*below)


def paths_of_outline(lines):
    paths, above = set(), []
    for line in lines:
        condition, _, prediction = line.lstrip("| ").partition(": ")
        above[line.count("|") :] = [condition]
        if prediction:
            paths.add((*above, prediction))
    return paths


def test_every_published_case(client, shared, subtests):
    folder = shared / "impurity"
    cases = json.loads((folder / "cases.json").read_text())
    assert cases
    for case in cases:
        with subtests.test(case["name"]):
            body = (
                (folder / case["file"]).read_bytes() if "file" in case else json.dumps(case["body"])
            )
            headers = {"content-type": "text/csv" if "file" in case else "application/json"}
            response = client.post(
                case["route"], params=case.get("query"), content=body, headers=headers
            )
            answer = response.raise_for_status().json()
            if "same_tree_as" in case:
                assert paths_of_tree(answer["tree"]) == paths_of_outline(case["same_tree_as"])
                continue
            if "features" in answer:
                answer = {feature["name"]: feature for feature in answer["features"]}
            assert agrees(answer, case["expected"], case["tolerance"]), answer
