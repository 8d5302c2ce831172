"""The subcommand `fiedler label`."""

__lazy_modules__ = [
    "fiedler.io.labels",
    "fiedler.io.messages",
    "numpy",
    "sklearn.linear_model",
    "sklearn.preprocessing",
    "sklearn.semi_supervised",
]

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier
from typer import Option

import fiedler
from fiedler.cli.affinity import AffinityOptions
from fiedler.cli.commands.label_gcn import classify_with_gcn, load_node_features
from fiedler.cli.input import InputOptions
from fiedler.cli.options import Seed, split_names
from fiedler.cli.output import OutputOptions
from fiedler.cli.placement import PlacementOptions
from fiedler.io.labels import read_label_column, read_labels
from fiedler.io.messages import format_count


class Method(StrEnum):
    """The values of `--method`. Each member's name is that of a classifier."""

    PoissonClassifier = "poisson"
    HarmonicClassifier = "harmonic"
    SoftHarmonicClassifier = "soft-harmonic"
    LabelPropagation = "propagation"
    LabelSpreading = "spreading"
    MinCutClassifier = "min-cut"
    GraphConvClassifier = "gcn"
    LaplacianRLS = "laplacian-rls"
    LaplacianSVM = "laplacian-svm"
    MaxMarginGraphCut = "max-margin"
    TransductiveSVM = "transductive-svm"
    OnlineHarmonicClassifier = "online"
    SelfTrainingClassifier = "self-training"


_GRAPH_METHODS = list(Method)[:7]


def label(
    source: InputOptions,
    output: OutputOptions,
    placement: PlacementOptions,
    affinity: AffinityOptions,
    labels: Annotated[
        Path | None, Option(metavar="FILE", readable=False, help="A table of ids and labels for some of the items.")
    ] = None,
    label_column: Annotated[
        str | None, Option(metavar="COLUMN", help="Take the labels from this partly filled column of the points.")
    ] = None,
    unlabelled: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="What marks an unlabelled item besides an empty cell.  [default: NA, ?, -1 and the like]",
        ),
    ] = None,
    method: Annotated[
        Method, Option(metavar="NAME", help=f"One of {', '.join(Method)}. Only the first seven take a graph.")
    ] = Method.PoissonClassifier,
    features: Annotated[
        Path | None, Option(metavar="FILE", readable=False, help="For gcn: a table with a row for each node.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Label every item from a few labelled ones. Writes the columns id, label and confidence."""
    if (labels is None) == (label_column is None):
        raise ValueError("Give the known labels in one way: --labels FILE or --label-column COLUMN.")
    is_gcn = method == Method.GraphConvClassifier
    if features and not is_gcn:
        raise ValueError(f"{method} does not use --features. Add --method gcn.")
    output.check(*filter(None, (labels, features)))
    placement.reject_flags({f"--method {method}": method not in (Method.PoissonClassifier, Method.HarmonicClassifier)})
    parameters = affinity.get_parameters() | placement.parameters
    affinity.check(dataset := source.load(output, placement, ignore=[label_column] if label_column else []))
    if dataset.is_graph and method not in _GRAPH_METHODS:
        raise ValueError(f"{method} needs points, and {source.file} holds a graph. Use {', '.join(_GRAPH_METHODS)}.")
    summary = output.summary
    dataset.notes = output.summary.notes
    feature_matrix = load_node_features(features, dataset, source.encoding) if is_gcn else None
    markers = None if unlabelled is None else split_names(unlabelled)
    if labels:
        known_labels = read_labels(labels, dataset, markers, encoding=source.encoding)
    else:
        known_labels = read_label_column(dataset, str(label_column), markers)

    # The classifiers get numbers, since the text "-1" may be a class here.
    classes = sorted(set(known_labels.tolist()) - {None})
    if len(classes) < 2:
        problem = f"Only one class, {classes[0]!r}, has labels" if classes else "No item has a label"
        raise ValueError(f"{problem}. Label at least one item of each class.")
    code_by_label = {None: -1} | {name: code for code, name in enumerate(classes)}
    codes = np.array([code_by_label[name] for name in known_labels.tolist()])
    if is_gcn:
        graph = affinity.build_graph(dataset, seed)
        predictions, confidences, reached = classify_with_gcn(feature_matrix, graph, codes, seed)
    else:
        predictions, confidences, reached = _classify(method, dataset.data, codes, parameters, seed)

    given_counts, predicted_counts = (
        np.bincount(class_codes + 1, minlength=len(classes) + 1) for class_codes in (codes, predictions)
    )
    sentence = f"Spread {format_count(int(given_counts[1:].sum()), 'label')} of {len(classes):,} classes by {method}"
    summary.add(sentence, method=method.value, n_classes=len(classes), n_unlabelled=predicted_counts[0])
    summary.add_table("classes", label=classes, given=given_counts[1:], size=predicted_counts[1:])
    if predicted_counts[0]:
        reason = "no features are within reach" if is_gcn else "no path leads to a label"
        summary.add(f"{format_count(int(predicted_counts[0]), 'node')} left empty: {reason}")
    if unreached_count := int((~reached & (predictions >= 0)).sum()):
        summary.notes.append(
            f"{format_count(unreached_count, 'point')} in groups without a label follow the nearest other point."
        )
    if changed_count := int(((codes >= 0) & (predictions != codes)).sum()):
        summary.notes.append(f"The method overruled {changed_count:,} of the given labels.")
    columns = {
        "id": dataset.names,
        "label": np.array([*classes, None], object)[predictions],
        "confidence": np.where(predictions >= 0, confidences.round(4), np.nan),
    }
    output.write(columns, graph=lambda: affinity.build_graph(dataset, seed), client=placement.client)


def _classify(method: Method, data: Any, codes: Any, parameters: dict[str, Any], seed: int) -> tuple[Any, Any, Any]:
    """Return each item's class index, that class's probability, and whether a path joins it to a label."""
    if method == Method.SelfTrainingClassifier:
        if parameters:
            raise ValueError(
                "self-training wraps a logistic regression, which takes no --neighbors, --sigma or --metric."
            )
        scaler = StandardScaler(with_mean=isinstance(data, np.ndarray)).fit(data)
        points = scaler.set_params(with_std=False).transform(data) / (np.sqrt(scaler.var_.mean()) or 1)
        model = SelfTrainingClassifier(LogisticRegression(max_iter=1000)).fit(points, codes)
        distributions = model.predict_proba(points)
        return distributions.argmax(axis=1), distributions.max(axis=1), np.True_
    model = getattr(fiedler.semi_supervised, method.name)()
    if unknown := sorted(parameters.keys() - model.get_params()):
        raise ValueError(f"--method {method} takes no --{unknown[0].removeprefix('n_')}.")
    if "random_state" in model.get_params():
        model.set_params(random_state=seed)
    model.set_params(**parameters).fit(data, codes)
    confidences = np.asarray(model.label_distributions_.max(axis=1))
    return np.asarray(model.transduction_), confidences, getattr(model, "reached_", np.True_)
