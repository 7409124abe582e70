"""usage: read_text.py DETECTOR RECOGNISER PICTURE.npy

Prints each line of text in a grey picture, as a user's program would: with only the wheel at hand.
"""

import sys

import numpy as np

import kiln

HEIGHT = 48  # of the recogniser's input


def as_input(grey):
    return {"x": np.tile(grey.astype(np.float32) / 127.5 - 1, (1, 3, 1, 1))}


def line_boxes(detector, grey):
    is_text = detector.run(None, as_input(grey))[0][0, 0] > 0.3
    edges = np.flatnonzero(np.diff(is_text.any(axis=1), prepend=False, append=False))
    for top, bottom in edges.reshape(-1, 2):
        columns = np.flatnonzero(is_text[top:bottom].any(axis=0))
        margin = (bottom - top) * 3 // 4  # the detector marks only the core of a line
        left, right = columns[0] - margin, columns[-1] + margin
        yield grey[max(top - margin, 0) : bottom + margin, max(left, 0) : right]


def read(recogniser, box):
    step = box.shape[0] / HEIGHT
    rows, columns = (np.arange(0, size - 0.5, step).astype(int) for size in box.shape)
    classes = recogniser.run(None, as_input(box[rows[:HEIGHT]][:, columns]))[0][0].argmax(axis=1)
    alphabet = ["", *recogniser.get_modelmeta().custom_metadata_map["character"].splitlines(), " "]
    return "".join(alphabet[index] for index in classes[np.diff(classes, prepend=0) != 0])


def main(detector_path, recogniser_path, picture_path):
    detector = kiln.onnxruntime.session(detector_path, threads=2, report="detector.jsonl")
    recogniser = kiln.onnxruntime.session(recogniser_path, report="recogniser.jsonl")
    for box in line_boxes(detector, np.load(picture_path)):
        print(read(recogniser, box))


if __name__ == "__main__":
    main(*sys.argv[1:])
