"""The names of the classes of COCO, on which most public detectors are trained (Lin and others, 2014)."""

NAMES = (
    *("person", "bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck", "boat", "traffic light"),
    *("fire hydrant", "stop sign", "parking meter", "bench", "bird", "cat", "dog", "horse", "sheep", "cow"),
    *("elephant", "bear", "zebra", "giraffe", "backpack", "umbrella", "handbag", "tie", "suitcase", "frisbee"),
    *("skis", "snowboard", "sports ball", "kite", "baseball bat", "baseball glove", "skateboard", "surfboard"),
    *("tennis racket", "bottle", "wine glass", "cup", "fork", "knife", "spoon", "bowl", "banana", "apple"),
    *("sandwich", "orange", "broccoli", "carrot", "hot dog", "pizza", "donut", "cake", "chair", "couch"),
    *("potted plant", "bed", "dining table", "toilet", "tv", "laptop", "mouse", "remote", "keyboard", "cell phone"),
    *("microwave", "oven", "toaster", "sink", "refrigerator", "book", "clock", "vase", "scissors", "teddy bear"),
    *("hair drier", "toothbrush"),
)
ID_COUNT = 91  # The data set's own numbers run from 1 to 90, with gaps.
_UNUSED_IDS = (0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83)


def coco_labels(count: int | None) -> dict[int, str]:
    """Return the names by class number, for a model that has this many classes. With 91 or 92, they are COCO's ids."""
    if count in (ID_COUNT, ID_COUNT + 1):
        return dict(zip((i for i in range(ID_COUNT) if i not in _UNUSED_IDS), NAMES, strict=True))
    return dict(enumerate(NAMES))


def is_coco_count(count: int | None) -> bool:
    return count in (len(NAMES), ID_COUNT, ID_COUNT + 1)
