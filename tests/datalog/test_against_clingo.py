import pytest

from tests.datalog.random_programs import check_program


@pytest.mark.parametrize("first_seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (50, 100))])
def test_random_programs_give_clingos_model_after_every_change(first_seed):
    assert sum(check_program(seed) for seed in range(first_seed, first_seed + 50)) > 5000
