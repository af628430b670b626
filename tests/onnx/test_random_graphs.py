"""Small random graphs give ONNX Runtime's answers. `python -m tests.onnx.random_graphs` tries more seeds."""

import pytest

from tests.onnx.random_graphs import RandomGraph

SEEDS = {"CpuRef": range(600), "CpuAcc": range(600, 700)}


@pytest.mark.parametrize("backend", SEEDS)
def test_a_random_graph_gives_onnx_runtimes_answers(backend):
    wholly_on_backend = 0
    for seed in SEEDS[backend]:
        graph = RandomGraph(seed)
        try:
            model = graph.check(backend)
        except Exception as error:
            error.add_note(f"seed {seed}, {graph}")
            raise
        wholly_on_backend += model is not None and {stage.backend for stage in model.plan} == {backend}
    # Neither a refusal nor a fall-back compares anything on this backend, so they must stay a minority.
    assert wholly_on_backend > 0.6 * len(SEEDS[backend])


def test_a_seed_always_gives_the_same_graph():
    assert RandomGraph(5).model == RandomGraph(5).model != RandomGraph(6).model
