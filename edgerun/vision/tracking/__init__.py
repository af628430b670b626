"""Following objects from frame to frame by their boxes alone.

The parts come from four papers. SORT and BoT-SORT: a Kalman filter on position and size, and an optimal assignment.
ByteTrack: weak detections are matched after strong ones. OC-SORT: what was last seen counts beside what is predicted.
Hybrid-SORT: heights tell apart those who overlap.

The constants were chosen by a search over 80 scenes: those of `benchmarks/scenes.py`, and two of MOTChallenge 2015.
"""
