"""The `votary impurity` command, which ranks a table's columns or grows a tree."""

from dataclasses import asdict
from decimal import ROUND_CEILING, Context
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from votary.cli.flags import as_flags, flag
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
    max_depth=Annotated[int | None, Option(help="The most splits on the way to a leaf.")],
    min_samples_leaf=Annotated[int | None, Option(help="The fewest rows in a leaf. Default: 1.")],
    min_samples_split=Annotated[
        int | None, Option(help="The fewest rows in a node that splits. Default: 2.")
    ],
    min_gain=Annotated[float | None, Option(help="The least gain of a split. Default: 0.")],
    cp=Annotated[
        float | None, Option(help="Prune splits that remove at most this share of the error.")
    ],
    prune=text_option("cv", "Choose the tree's size by cross-validation."),
)
@option_group(
    "options",
    task=text_option("classification|regression", "The kind of target. Default: inferred."),
    criterion=text_option(
        "NAME",
        "entropy (the default), gini, classification_error or gain_ratio; or variance.",
    ),
    splits=text_option("multiway|binary", "How to split categories. Default: multiway."),
    missing=text_option(
        "category|drop", "Give gaps a branch, or leave them out. Default: category."
    ),
    base=text_option("2|e|10", "The base of entropy's logarithm. Default: 2."),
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

    wants_tree = tree or svg is not None
    if growth and not wants_tree:
        first_option = next(iter(growth))
        raise InputError(f"{flag(first_option)} needs --tree.")
    if svg:
        check_not_input(svg, [expand_home(file)])
    task = options.pop("task", None)
    search = SplitOptions(**options, min_samples_leaf=growth.pop("min_samples_leaf", 1))
    pruning = Pruning(cp=growth.pop("cp", None), prune=growth.pop("prune", None))
    stopping = StoppingRules(**growth)
    read_options = ReadOptions(**read)
    table = read_table(file, read_options, target=target)
    data = learn(table, target, read_options, task=task, for_trees=True)

    answer: Ranking | Tree
    if wants_tree:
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
    """Print the target's impurity, and then a line for each column."""
    amount = figure(ranking.impurity, 4)
    if ranking.unit:
        measured = f"entropy {amount} {ranking.unit}"
    else:
        measured = f"{ranking.criterion.replace('_', ' ')} {amount}"
    show_text(f"{ranking.target}: {counted(ranking.n, 'row')}, {measured}")

    has_classes = ranking.task == "classification"
    headings = ["Column", "Gain"]
    if has_classes:
        headings += ["Gain ratio", "Sym. uncertainty"]
    rows = []
    for feature in ranking.features:
        if has_classes:
            scores = (feature.gain, feature.gain_ratio, feature.symmetrical_uncertainty)
            figures = [f"{score:.4f}" for score in scores]
        else:
            figures = [figure(feature.gain, 4)]
        rows.append([feature.name, *figures, _describe_split(feature)])
    show_table([*headings, "Split"], rows, right=range(1, len(headings)))


def _describe_split(feature: "Feature") -> str:
    parts = []
    if feature.threshold is not None:
        parts.append(f"<= {feature.threshold}")
    if feature.left:
        categories = ", ".join(feature.left)
        parts.append(f"in {{{categories}}}")
    if feature.branches and feature.branches[-1].condition == f"{feature.name} is missing":
        parts.append("a branch for missing")
    return "; ".join(parts)


def _show_pruning(tree: "Tree") -> None:
    """Print a line for each size of a pruned tree, and mark the size that was chosen."""
    if tree.pruning is None:
        return
    splits = sum(1 for node, _ in tree.walk() if node.children)
    rows = []
    for step in tree.pruning:
        errors = (step.relative_error, step.cv_error, step.cv_se)
        figures = ("" if error is None else f"{error:.4f}" for error in errors)
        mark = "this tree" if step.splits == splits else ""
        rows.append([_rounded_up(step.cp), f"{step.splits:,}", *figures, mark])
    show_table(["cp", "Splits", "Relative error", "CV error", "CV s.e.", ""], rows, right=range(5))


def _rounded_up(cp: float) -> str:
    """Write a cp to six digits. Rounded down and given to --cp, it would give the next tree."""
    without_noise = f"{cp:.12g}"  # Otherwise rounding error alone could lift the sixth digit.
    rounded = Context(prec=6, rounding=ROUND_CEILING).create_decimal(without_noise)
    return f"{float(rounded):g}"


def _show_notes(answer: "Ranking | Tree") -> None:
    """Print how the table was read, and which columns were left out."""
    for note in answer.notes:
        show_text(note, stderr=True)
    for column in answer.left_out:
        show_text(f"Left out {quoted(column.name)} ({column.type}): {column.reason}.", stderr=True)
