"""`likely detect`: learn an object from folders of patches, and find it in photos."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import likely
from likely.cli import _options as options
from likely.cli._files import check_outputs, named_after, write_result
from likely.cli._groups import Threads
from likely.cli._terminal import note, progress_bar, say, say_json, tell
from likely.errors import InputError, counted

_BOX_COLUMNS = "left", "top", "width", "height", "probability"
# A face left sharp costs more than a blur too many.
_LEAST_DRAWN, _LEAST_BLURRED = 0.5, 0.1
_WEAK_AUC = 0.95


def detect(
    photos: Annotated[
        list[Path] | None,
        Argument(metavar="[PHOTO]...", parser=options.path, help="Images to scan, or folders of them."),
    ] = None,
    positives: Annotated[
        Path | None, options.file("To train: patches of the object, each cropped alike.", "FOLDER")
    ] = None,
    negatives: Annotated[
        Path | None, options.file("To train: patches, or whole photos, without the object.", "FOLDER")
    ] = None,
    model: Annotated[
        Path | None,
        options.file("The detector to use, or to write when training.  [default: named after --positives]"),
    ] = None,
    output: Annotated[
        Path | None, options.output("The table of boxes, or - for stdout.  [default: named after PHOTO]")
    ] = None,
    picture: Annotated[
        Path | None,
        options.file(
            "The marked picture, or a folder for several.  [default: named after each PHOTO]", "PATH"
        ),
    ] = None,
    blur: Annotated[bool, Option("--blur", help="Blur what is found, instead of drawing boxes.")] = False,
    min_probability: Annotated[
        float | None,
        Option(
            metavar="P",
            min=0,
            max=1,
            help=f"Leave out less probable boxes.  [default: {_LEAST_DRAWN}, or {_LEAST_BLURRED} with --blur]",
        ),
    ] = None,
    min_size: Annotated[
        int | None,
        Option(
            metavar="PIXELS", min=1, help="The narrowest box to look for.  [default: by the photo's size]"
        ),
    ] = None,
    effort: Annotated[float, Option(metavar="X", help="Scales the time spent on training.")] = 1.0,
    threads: Threads = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Learn an object from patches, and find it in photos.

    Train with --positives and --negatives, scan with --model and photos, or do both at once. A scan writes
    a table of boxes with their probabilities, and each photo with its boxes drawn or blurred.

    \b
    Examples:
      likely detect --positives faces --negatives others
      likely detect party.jpg --model faces.likely
      likely detect holiday --model faces.likely --blur --picture blurred
    """
    folders = [folder for folder in (positives, negatives) if folder]
    if len(folders) == 1 or not (folders or (model and photos)):
        raise InputError("Give --positives and --negatives to train, or photos and --model to scan.")
    patches = [_images_in(folder) for folder in folders]
    if patches and {file.resolve() for file in patches[0]} & {file.resolve() for file in patches[1]}:
        raise InputError("Some files are in both --positives and --negatives. Give two separate folders.")
    model = model or named_after(folders[0], ".likely")
    files = [file for photo in photos or [] for file in (_images_in(photo) if photo.is_dir() else [photo])]
    pictures = _picture_names(files, picture, "blurred" if blur else "boxes")
    table = None
    if photos and output != Path("-"):
        table = output or (named_after(photos[0], "-boxes.csv") if len(photos) == 1 else Path("boxes.csv"))
    inputs = [*files, *(file for part in patches for file in part), *([] if folders else [model])]
    _check_files([model if folders else None, table], files, pictures, inputs)

    summary: list[str] = []
    result: dict[str, Any] = {"model": model}
    if folders:
        detector = _trained(patches[0], patches[1], effort, threads, seed)
        likely.save(detector, model)
        n_positive, n_negative = map(len, patches)
        result |= {"positives": n_positive, "negatives": n_negative, "held_out": detector.held_out_}
        summary += [
            f"Trained on {counted(n_positive, 'positive')} and {counted(n_negative, 'negative')}. "
            f"Area under the ROC curve on held-out patches: {detector.held_out_['auc']:.3f}.",
            f"Model:   {model}",
        ]
    else:
        detector = _loaded(model, threads)
    if files:
        least = (_LEAST_BLURRED if blur else _LEAST_DRAWN) if min_probability is None else min_probability
        boxes, smallest = _scan(detector, files, pictures, blur, least, min_size)
        if table or not as_json:
            write_result({name: [box[name] for box in boxes] for name in ("file", *_BOX_COLUMNS)}, table)
        result |= {"boxes": boxes, "min_size": smallest, "output": table, "pictures": pictures}
        summary += [
            f"Found {counted(len(boxes), 'box', 'boxes')} in {counted(len(files), 'photo')}, with a "
            f"probability of at least {least:g}. Objects under {smallest} pixels wide may be missed (--min-size).",
            *([f"Boxes:   {table}"] if table else []),
            f"Picture: {pictures[0]}" + (f" and {len(files) - 1:,} more" if len(files) > 1 else ""),
        ]
        if blur:
            note("A detector misses some objects. Look at each picture before you share it.")
    if as_json:
        say_json(result)
    else:
        (tell if output == Path("-") else say)(*summary)


def _images_in(folder: Path) -> list[Path]:
    from likely.tables import picture_files

    if not (files := picture_files(folder)):
        raise InputError(f"The folder {folder} holds no images. Check the name.")
    return files


def _picture_names(photos: list[Path], picture: Path | None, word: str) -> list[Path]:
    if picture and not picture.is_dir():
        if len(photos) != 1:
            raise InputError(
                f"--picture must be a folder that exists, since there are {len(photos):,} photos."
            )
        return [picture]
    stems = Counter(photo.stem.casefold() for photo in photos)
    numbered = (
        f"{photo.stem}-{number}" if stems[photo.stem.casefold()] > 1 else photo.stem
        for number, photo in enumerate(photos, start=1)
    )
    return [(picture or Path()) / f"{stem}-{word}.png" for stem in numbered]


def _check_files(
    outputs: list[Path | None], photos: list[Path], pictures: list[Path], inputs: list[Path]
) -> None:
    """Refuse, before any work, a photo that cannot be read or an output that cannot be written."""
    from likely.compute import parallel_map
    from likely.tables import picture_format, read_picture

    # Given every picture, this would take time in the square of their number.
    check_outputs(*outputs, *pictures[:1], inputs=inputs)
    taken = {str(path.resolve()).casefold() for path in (*inputs, *outputs) if path}
    for path in pictures:
        if (name := str(path.resolve()).casefold()) in taken:
            raise InputError(
                f"Writing {path} would overwrite an input or an output. Give --picture a new folder."
            )
        taken.add(name)
    # A pipe can be read only once.
    pairs = [pair for pair in zip(photos, pictures, strict=True) if not pair[0].is_fifo()]
    parallel_map(lambda pair: picture_format(pair[1], read_picture(pair[0])), pairs)


def _trained(
    positives: list[Path], negatives: list[Path], effort: float, threads: int | None, seed: int
) -> Any:
    detector = likely.WindowDetector(effort=effort, n_jobs=threads, random_state=seed)
    with progress_bar("Reading patches"):
        detector.fit(positives + negatives, [True] * len(positives) + [False] * len(negatives))
    if detector.held_out_["auc"] < _WEAK_AUC:
        note("The held-out patches are hard to tell apart, so expect few boxes. Crop the positives alike.")
    return detector


def _loaded(model: Path, threads: int | None) -> Any:
    detector = likely.load(model)
    if not isinstance(detector, likely.WindowDetector):
        raise InputError(f"{model} holds no detector. Train one with --positives and --negatives.")
    return detector.set_params(n_jobs=threads)


def _scan(
    detector: Any, photos: list[Path], pictures: list[Path], blur: bool, least: float, min_size: int | None
) -> tuple[list[dict[str, Any]], int]:
    """Writes each photo's picture. Returns all boxes, and the width down to which every photo was searched."""
    from likely.images import blur_boxes, draw_boxes
    from likely.tables import read_picture, write_picture

    boxes, smallest = [], 0
    for photo, picture in zip(photos, pictures, strict=True):
        with progress_bar(photo.name):
            pixels = read_picture(photo)
            size = min_size or detector.default_min_size(pixels.shape)
            found = detector.detect(pixels, min_probability=least, min_size=size)
            write_picture(picture, (blur_boxes if blur else draw_boxes)(pixels, found), profile_of=photo)
        boxes += [{"file": str(photo), **box} for box in found.round(4).to_dict("records")]
        smallest = max(smallest, size)
    return boxes, smallest
