"""From a picture to objects, for one model: pixels, warping, decoders, labels and drawing. No YAML and no cameras."""
