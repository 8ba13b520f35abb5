"""Inpainting and denoising against scikit-image, and face detection against HOG with an SVM."""

import csv
from functools import partial

import numpy as np
from PIL import Image, ImageDraw

from benchmarks.case import Case
from benchmarks.data import data_path

NAMES = "brick", "camera", "coins", "moon"
ASTRONAUT_FACE = 178, 74, 92, 92  # left, top, width, height; model-labelled


def picture(name):
    return np.asarray(Image.open(data_path(f"images/{name}.png"))) / 255


def psnr(truth, estimate):
    return -10 * np.log10(np.mean((truth - estimate) ** 2))


def scattered(share, shape, rng):
    return rng.random(shape) < share


def holes(count, side, shape, rng):
    mask = np.zeros(shape, bool)
    for top, left in rng.integers(0, np.array(shape) - side, (count, 2)):
        mask[top : top + side, left : left + side] = True
    return mask


def scratches(shape, rng):
    canvas = Image.new("L", shape[::-1])
    for ends in rng.integers(0, shape[::-1] * 2, (10, 4)).tolist():
        ImageDraw.Draw(canvas).line(ends, 1, 4)
    return np.asarray(canvas) > 0


def _masked(make_mask, n_masks):
    rng = np.random.default_rng(0)
    pairs = [(truth, make_mask(truth.shape, rng)) for truth in map(picture, NAMES * n_masks)]
    return [(truth, truth * ~mask, mask) for truth, mask in pairs]


def _inpaint(data):
    from likely import inpaint

    return [inpaint(image, mask) for _, image, mask in data]


def _biharmonic(data):
    from skimage.restoration import inpaint_biharmonic

    return [inpaint_biharmonic(image, mask) for _, image, mask in data]


def _quality(truths, results, masks):
    """PSNR on the masked pixels. For a map of uncertainty, coverage and how errors grow along it."""
    means = [result if isinstance(result, np.ndarray) else result.mean for result in results]
    each = [psnr(truth[mask], mean[mask]) for truth, mean, mask in zip(truths, means, masks, strict=True)]
    quality = {"psnr": np.mean(each)} | (
        {name: np.mean(each[i :: len(NAMES)]) for i, name in enumerate(NAMES)} if len(each) > 1 else {}
    )
    if not isinstance(results[0], np.ndarray):
        inside, growth = [], []
        for truth, result, mask in zip(truths, results, masks, strict=True):
            low, high = result.interval(0.9)
            inside.append(np.mean(((low <= truth) & (truth <= high))[mask]))
            fifths = np.array_split((truth - result.mean)[mask][np.argsort(result.std[mask])], 5)
            growth.append(np.sqrt(np.mean(fifths[-1] ** 2) / np.mean(fifths[0] ** 2)))
        quality |= {"coverage": np.mean(inside), "growth": np.median(growth)}
    return quality


def _inpaint_case(name, make_mask, n_masks):
    def score(data, results):
        return _quality([truth for truth, _, _ in data], results, [mask for _, _, mask in data])

    def diagonal(data):  # it spans several tiles, so that the thread pool's imports are not timed
        return [(None, data[0][1], np.eye(*data[0][1].shape, dtype=bool))]

    contenders = {"likely": _inpaint, "skimage biharmonic": _biharmonic}
    return Case(f"images/inpaint-{name}", partial(_masked, make_mask, n_masks), contenders, score, diagonal)


def _noisy_camera(clipped):
    truth = picture("camera")
    noisy = truth + np.random.default_rng(0).normal(0, 0.1, truth.shape)
    return truth, noisy.clip(0, 1) if clipped else noisy


def _denoise(data):
    from likely import denoise

    return denoise(data[1])


def _non_local_means(data, **settings):
    from skimage.restoration import denoise_nl_means

    return denoise_nl_means(data[1].astype(np.float32), sigma=0.1, **settings)


def _denoise_case(name, clipped):
    # The peer is told the noise level, and has the best settings of a search on this very image.
    contenders = {
        "likely": _denoise,
        "non-local means": partial(_non_local_means, patch_size=5, patch_distance=10, h=0.06),
        "non-local means, quick": partial(_non_local_means, patch_size=5, patch_distance=6, h=0.065),
    }
    return Case(
        f"images/{name}",
        partial(_noisy_camera, clipped),
        contenders,
        lambda data, result: _quality([data[0]], [result], [data[0] >= 0]),
        lambda data: [part[:64, :64] for part in data],
        repeats=2,
    )


def _large_photo(spoil):
    """Twelve megapixels of colour, tiled from one photo."""
    small = np.asarray(Image.open(data_path("faces/photos/astronaut.png")))
    truth = np.pad(small, ((0, 3000 - 512), (0, 4000 - 512), (0, 0)), mode="symmetric")
    return truth, *spoil(truth, np.random.default_rng(0))


def _with_noise(truth, rng):
    return (
        np.array(
            [np.rint(row + rng.normal(0, 20, row.shape)).clip(0, 255).astype(np.uint8) for row in truth]
        ),
    )


def _with_holes(truth, rng):
    mask = scattered(0.5, truth.shape[:2], rng) | holes(10, 300, truth.shape[:2], rng)
    return truth * ~mask[..., None], mask


def _large_case(function, spoil):
    def run(data):
        import likely

        return getattr(likely, function)(*data[1:])

    def score(data, result):
        return {"psnr": psnr(data[0][::4, ::4] / 255, result.mean[::4, ::4] / 255)}

    load = partial(_large_photo, spoil)
    return Case(
        f"images/{function}-12mp", load, {"likely": run}, score, lambda data: [a[:64, :64] for a in data]
    )


def faces(part):
    with np.load(data_path(f"faces/cbcl_{part}.npz")) as file:
        return file["images"], file["is_face"]


def count_faces(boxes, truths, least_overlap):
    """Faces found and false boxes. A box is right if it shares enough of its union with a face not yet found."""
    places, waiting = boxes[["left", "top", "width", "height"]].to_numpy(), list(truths)
    for box in places:
        for face in waiting:
            ends = np.minimum(box[:2] + box[2:], np.add(face[:2], face[2:]))
            shared = (ends - np.maximum(box[:2], face[:2])).clip(0).prod()
            if shared >= least_overlap * (box[2] * box[3] + face[2] * face[3] - shared):
                waiting.remove(face)
                break
    found = len(truths) - len(waiting)
    return found, len(places) - found


def photo_counts(detector):
    """CBCL's patches, and so the boxes found, end at the eyebrows and the mouth; VOC's hold the whole face.

    So a quarter of the union counts as found. The usual half is given beside it.
    """
    voc = {}
    with data_path("faces/voc/boxes.csv").open() as lines:
        for name, *box in list(csv.reader(lines))[1:]:
            voc.setdefault(name, []).append(tuple(map(int, box)))
    pairs = [(detector.detect(data_path(f"faces/voc/{name}")), truths) for name, truths in voc.items()]
    counts = np.array([count_faces(*pair, 0.25) for pair in pairs])
    astronaut = count_faces(detector.detect(data_path("faces/photos/astronaut.png")), [ASTRONAUT_FACE], 0.5)
    return {
        "voc_found": counts[:, 0].sum(),
        "voc_most_false": counts[:, 1].max(),
        "voc_found_by_half": sum(count_faces(*pair, 0.5)[0] for pair in pairs),
        "astronaut_found": astronaut[0],
        "astronaut_false": astronaut[1],
    }


def _detector(data, **settings):
    from likely import WindowDetector

    detector = WindowDetector(**settings).fit(*data[0])
    return detector.predict_proba(data[1][0])[:, 1], detector


def _hog_svm(data):
    from skimage.feature import hog
    from sklearn.svm import SVC

    train, test = ([hog(x, pixels_per_cell=(4, 4), cells_per_block=(2, 2)) for x in X] for X, _ in data)
    return SVC(C=10).fit(train, data[0][1]).decision_function(test), None


def _face_quality(data, result):
    from sklearn.metrics import roc_auc_score

    scores, detector = result
    return {"auc": roc_auc_score(data[1][1], scores)} | (photo_counts(detector) if detector else {})


CASES = [
    _inpaint_case("scattered-1", partial(scattered, 0.01), 5),
    _inpaint_case("scattered-10", partial(scattered, 0.1), 5),
    _inpaint_case("scattered-50", partial(scattered, 0.5), 1),
    _inpaint_case("holes-8", partial(holes, 20, 8), 5),
    _inpaint_case("holes-32", partial(holes, 8, 32), 5),
    _inpaint_case("holes-96", partial(holes, 2, 96), 5),
    _inpaint_case("scratches", scratches, 5),
    _denoise_case("denoise-camera", clipped=False),
    _denoise_case("denoise-camera-clipped", clipped=True),
    Case(
        "images/scan",
        lambda: (_detector((faces("train"),) * 2, effort=0.1)[1], _large_photo(lambda *_: ())[0]),
        {
            "likely 512 x 512": lambda data: data[0].detect(data[1][:512, :512]),
            "likely 12 megapixels": lambda data: data[0].detect(data[1]),
        },
        lambda data, boxes: {"boxes": len(boxes)},
    ),
    _large_case("inpaint", _with_holes),
    _large_case("denoise", _with_noise),
    Case(
        "images/faces",
        lambda: (faces("train"), faces("test")),
        {"likely": _detector, "likely effort=0.2": partial(_detector, effort=0.2), "HOG and SVM": _hog_svm},
        _face_quality,
    ),
]
