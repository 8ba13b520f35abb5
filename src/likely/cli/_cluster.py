"""`likely cluster`: the groups that a table's rows fall into."""

from typing import Annotated

from typer import Option

from likely.cli import _options as options
from likely.cli._groups import Limits, Reading
from likely.cli._outputs import TablePageAndModel, row_counts
from likely.cli._terminal import progress_bar


def cluster(
    table: options.TableFile,
    *,
    k: Annotated[
        int | None,
        Option(
            "-k", "--clusters", metavar="N", min=1, max=200, help="How many.  [default: the most probable]"
        ),
    ] = None,
    max_clusters: Annotated[int, Option(metavar="N", min=1, max=200, help="The most to consider.")] = 16,
    files: TablePageAndModel,
    drop: options.Drop = None,
    keep: options.Keep = None,
    limits: Limits,
    seed: options.Seed = 0,
    reading: Reading,
    as_json: options.AsJson = False,
) -> None:
    """Find groups of rows, and what sets each apart.

    Numbers, categories and dates are used, and may have gaps. The result has each row's cluster, and its
    probability of belonging to each.

    \b
    Examples:
      likely cluster customers.csv
      likely cluster birds.csv -k 3 --drop species --keep species -o groups.csv
      likely predict customers-clusters.likely new.csv
    """
    outputs = files.checked(table, "clusters")
    from likely import reports
    from likely.mixtures import find_clusters
    from likely.reports import wording

    with limits.applied():
        with progress_bar("Reading"):
            data = reading.scan(table)
            kept = [data.find(name, "column to keep") for name in keep or ()]
            found = find_clusters(
                data, k or "auto", max_clusters=max_clusters, drop=drop or (), random_state=seed
            )
            page = reports.render_clusters(found)
        outputs.write(found.all_columns(kept), page, found.model, as_json)
    clusters, is_whole = [], found.rows.stream is None
    summary = [reports.cluster_verdict(found)]
    for each in found.clusters:
        description = reports.describe_cluster(each)
        clusters.append({"cluster": each.number, "rows": each.n_rows, "description": description})
        size = (
            wording.counted(each.n_rows, "row")
            if is_whole
            else wording.percent(each.n_rows / len(found.table))
        )
        if len(found.clusters) > 1:
            summary.append(f"{each.number:4}  {size:>11}  {description}")
    set_aside = {column.name: column.reason for column in found.model.schema_.set_aside}
    notices, unused = found.notices, wording.some(list(set_aside), 8)
    if set_aside:
        notices = [f"Not used, as identifiers, constants, codes or free text: {unused}.", *notices]
    result = {
        **row_counts(found.rows),
        "k": len(clusters),
        "p_k": found.n_clusters_proba,
        "clusters": clusters,
        "set_aside": set_aside,
    }
    outputs.announce(summary, result, notices, as_json)
