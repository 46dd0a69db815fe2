"""`votary impurity`."""

from dataclasses import asdict
from decimal import ROUND_CEILING, Context
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from votary.cli.flags import as_flags
from votary.cli.options import (
    File,
    GivenOptions,
    Json,
    Models,
    expand_home,
    option_group,
    text_option,
    with_tree_options,
)
from votary.cli.output import show_json, show_table, show_text, show_warning
from votary.errors import InputError, counted, quoted
from votary.support.files import check_not_input, save
from votary.support.text import figure

if TYPE_CHECKING:
    from votary.impurity import Feature, Ranking, Tree


@with_tree_options
@option_group(
    "growth",
    max_depth=Annotated[int | None, Option(help="Splits on the way to a leaf, at most.")],
    min_samples_leaf=Annotated[int | None, Option(help="Rows in a leaf, at least.  [default: 1]")],
    min_samples_split=Annotated[
        int | None, Option(help="Rows in a node that splits, at least.  [default: 2]")
    ],
    min_gain=Annotated[float | None, Option(help="The gain of a split, at least.  [default: 0]")],
    cp=Annotated[
        float | None, Option(help="Prune splits that remove at most this share of the error.")
    ],
    prune=text_option("cv", "Choose the tree's size by cross-validation."),
)
@option_group(
    "options",
    task=text_option("classification|regression", "Otherwise inferred from the target."),
    criterion=text_option(
        "NAME", "entropy (the default), gini, classification_error or gain_ratio; or variance."
    ),
    splits=text_option("multiway|binary", "For categories.  [default: multiway]"),
    missing=text_option("category|drop", "Give gaps a branch, or not.  [default: category]"),
    base=text_option("2|e|10", "Of entropy.  [default: 2]"),
)
def impurity(
    file: File,
    *,
    target: Annotated[str, Option(metavar="COL", help="The column to explain.")],
    tree: Annotated[bool, Option("--tree", help="Grow a tree and print its rules.")] = False,
    svg: Annotated[Path | None, Option(metavar="FILE", help="Grow a tree and draw it.")] = None,
    as_json: Json = False,
    models: Models = None,  # Every command takes it, though this one needs no model.
    options: GivenOptions,
    growth: GivenOptions,
    read: GivenOptions,
) -> None:
    """Rank a table's columns by what they tell about a target, or grow a tree."""
    from votary.impurity.from_table import ranking_of, tree_of
    from votary.impurity.options import Pruning, SplitOptions, StoppingRules
    from votary.tables import ReadOptions, learn, read_table

    if growth and not (tree or svg):
        raise InputError(f"--{next(iter(growth)).replace('_', '-')} needs --tree.")
    if svg:
        check_not_input(svg, [expand_home(file)])
    task = options.pop("task", None)
    search = SplitOptions(**options, min_samples_leaf=growth.pop("min_samples_leaf", 1))
    pruning = Pruning(cp=growth.pop("cp", None), prune=growth.pop("prune", None))
    stopping, read_options = StoppingRules(**growth), ReadOptions(**read)
    table = read_table(file, read_options, target=target)
    data = learn(table, target, read_options, task=task, for_trees=True)

    answer: Ranking | Tree
    if tree or svg:
        answer = tree_of(data, search, stopping, pruning, as_flags)
        if svg:
            save(answer.svg().encode(), svg)
        if not as_json:
            show_text(answer.rules)
            _show_pruning(answer)
        for warning in answer.warnings:
            show_warning(warning)
    else:
        answer = ranking_of(data, search, as_flags)
        if not as_json:
            _show_ranking(answer)
    if as_json:
        show_json(asdict(answer))
    else:
        _show_notes(answer)


def _show_ranking(ranking: "Ranking") -> None:
    measure = "entropy" if ranking.unit else ranking.criterion.replace("_", " ")
    amount = f"{figure(ranking.impurity, 4)} {ranking.unit or ''}".strip()
    show_text(f"{ranking.target}: {counted(ranking.n, 'row')}, {measure} {amount}")
    classes = ranking.task == "classification"
    headings = (
        ["Column", "Gain", "Gain ratio", "Sym. uncertainty"] if classes else ["Column", "Gain"]
    )
    rows = []
    for feature in ranking.features:
        scores = (feature.gain, feature.gain_ratio, feature.symmetrical_uncertainty)
        figures = [f"{score:.4f}" for score in scores] if classes else [figure(feature.gain, 4)]
        rows.append([feature.name, *figures, _split(feature)])
    show_table([*headings, "Split"], rows, right=range(1, len(headings)))


def _split(feature: "Feature") -> str:
    parts = []
    if feature.threshold is not None:
        parts.append(f"<= {feature.threshold}")
    if feature.left:
        parts.append(f"in {{{', '.join(feature.left)}}}")
    if feature.branches and feature.branches[-1].condition == f"{feature.name} is missing":
        parts.append("a branch for missing")
    return "; ".join(parts)


def _show_pruning(tree: "Tree") -> None:
    if tree.pruning is None:
        return
    splits = sum(bool(node.children) for node, _ in tree.walk())
    rows = []
    for step in tree.pruning:
        errors = (step.relative_error, step.cv_error, step.cv_se)
        figures = ("" if error is None else f"{error:.4f}" for error in errors)
        mark = "this tree" if step.splits == splits else ""
        rows.append([_rounded_up(step.cp), f"{step.splits:,}", *figures, mark])
    show_table(["cp", "Splits", "Relative error", "CV error", "CV s.e.", ""], rows, right=range(5))


def _rounded_up(cp: float) -> str:
    """Rounded down and given to --cp, it would give the next line's tree."""
    return f"{float(Context(prec=6, rounding=ROUND_CEILING).create_decimal(f'{cp:.12g}')):g}"


def _show_notes(answer: "Ranking | Tree") -> None:
    for note in answer.notes:
        show_text(note, stderr=True)
    for column in answer.left_out:
        show_text(f"Left out {quoted(column.name)} ({column.type}): {column.reason}.", stderr=True)
