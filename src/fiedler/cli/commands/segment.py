"""The subcommand `fiedler segment`."""

__lazy_modules__ = ["fiedler.cluster.images.segment", "fiedler.io.image", "fiedler.io.messages", "fiedler.plot.regions"]

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fiedler
from fiedler.cli.options import Seed, parse_number_or_auto
from fiedler.cli.output import OutputOptions
from fiedler.cluster.images.segment import areas
from fiedler.io.image import IMAGE_EXTENSIONS, LABEL_EXTENSIONS, read_image, read_mask, write_image, write_labels
from fiedler.io.messages import format_count
from fiedler.plot.regions import overlay


class Method(StrEnum):
    """The values of `--method`."""

    contours = "contours"
    plain = "plain"


def segment(
    file: Annotated[Path, Argument(metavar="FILE", readable=False, help="An image; - is standard input.")],
    output: OutputOptions,
    n_segments: Annotated[str, Option("--segments", "-k", metavar="N", help="How many segments, or auto.")] = "auto",
    numbers: Annotated[bool, Option("--numbers", help="Write each pixel's segment number, not an overlay.")] = False,
    mask: Annotated[
        Path | None, Option(metavar="FILE", readable=False, help="An image that is black where pixels are left out.")
    ] = None,
    method: Annotated[Method, Option(help="plain is the textbook's graph of all pixels.")] = Method.contours,
    sigma: Annotated[
        float | None, Option(metavar="WIDTH", help="For plain: the Gaussian's width in colour, where white is 1.")
    ] = None,
    radius: Annotated[float | None, Option(metavar="PIXELS", help="For plain: the longest edge.")] = None,
    seed: Seed = 0,
) -> None:
    """Divide an image into regions. Draws them over it, or writes their numbers with --numbers or -o NAME.npy."""
    if output.path is None or output.is_directory:
        raise ValueError("Name a file for the result, such as -o segments.png.")
    requested_count = parse_number_or_auto(n_segments, int, "-k")
    numbers = numbers or output.path.suffix.lower() == ".npy"
    if numbers and output.path.suffix.lower() in (".jpg", ".jpeg"):
        raise ValueError("JPEG would change the segment numbers. Write .png, .tif or .npy.")
    output.check(*filter(None, (file, mask)), extensions=LABEL_EXTENSIONS if numbers else IMAGE_EXTENSIONS)

    image = read_image(file)
    labels = fiedler.segment(
        image,
        requested_count,
        mask=read_mask(mask) if mask else None,
        method=method.value,
        sigma=sigma,
        radius=radius,
        random_state=seed,
    )
    if numbers:
        write_labels(output.path, labels)
    else:
        write_image(output.path, overlay(image, labels))

    summary = output.summary
    sizes = areas(labels)
    height, width = labels.shape
    unassigned_count = labels.size - int(sizes.sum())
    summary.add(f"Read an image of {width:,} x {height:,} pixels", input=str(file), width=width, height=height)
    suffix = " (chosen automatically; -k sets it)" if n_segments == "auto" else ""
    summary.add(format_count(len(sizes), "segment") + suffix, n_segments=len(sizes), method=method.value)
    summary.add_table("segments", segment=range(len(sizes)), size=sizes)
    summary.add(
        f"{format_count(unassigned_count, 'pixel')} left at -1: masked or transparent" if unassigned_count else "",
        n_unassigned=unassigned_count,
    )
    summary.add(f"Wrote {output.path}", output=str(output.path))
