"""Whatever the Pipeline, types and files, an import gives the model's own answers or is refused."""

from threadpoolctl import threadpool_limits

from tests.training.importing.generated import run_case

CASES = 12


def test_a_generated_model_gives_its_own_answers_or_is_refused(in_process, tmp_path):
    with threadpool_limits(1):
        outcomes = [run_case(seed, tmp_path)[0] for seed in range(CASES)]
    assert {"compiled", "as it is"} <= set(outcomes)
    assert outcomes.count("refused") <= CASES / 4
