"""Compiling a network so that, on a fixed camera, each frame computes only what has changed since the one before.

Each camera has a *state*, which keeps the input and the outputs of the layers. A layer is run in one of three ways,
which `roles.py` chooses.

- A *kept* layer works on an image, and each of its pixels depends on a few pixels of other images. It runs as three
  steps. A `Mark` sets the pixels that read anything which has changed. The layer's usual kernel computes those, into
  scratch memory. An `Update` compares each with the pixel that is kept. If they differ by more than a limit, it
  replaces that pixel and marks it as changed, for the layers that follow.
- A *lazy* layer is one of those that is too cheap to be worth its memory, such as a conversion. It is computed again,
  into scratch memory, wherever a kept layer is about to read it.
- A *whole* layer is any other, such as attention. Neighbouring ones form a *block*, which runs if anything that it
  reads has changed. Those of its results that a kept layer reads pass through an `Update` too.

The input passes through an `Update` as well, in squares of 16 pixels.

So every kept pixel is close to what its inputs give, however many frames have passed: a small change is put off until
the next refresh, and is never lost. With limits of zero, the results have the bits of a plain run.

In `runtime/`, `limits.py` sets the limits, `kept.py` refreshes the layers in turn, and `fallback.py` decides when a
plain run is quicker.
"""
