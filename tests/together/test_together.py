"""Everything with everything: each job gives the model's rows, or the refusal that it predicts.

FASTREAD_TEST_CASES=5000 adds that many cases, whose choices are drawn freely.
"""

import functools
import os

import pytest
from containers import temporary_store
from covering import PAIRS, PLAIN, REFUSED_PAIRS, drawn_case, gives_rows, pairs_in, stored_cases
from jobs import Job
from running import assert_job

pytestmark = pytest.mark.filterwarnings("ignore::fastread.DataWarning")

CASES = stored_cases()
MORE_CASES = list(map(drawn_case, range(int(os.environ.get("FASTREAD_TEST_CASES", "0")))))
job_of = functools.cache(Job)
SHUFFLED = PLAIN._replace(order="shuffle")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with temporary_store(tmp_path_factory.mktemp("store")) as store:
        yield store


@pytest.mark.parametrize("case", CASES + MORE_CASES, ids=lambda case: "-".join(map(str, case)))
def test_a_job_gives_the_models_rows_or_its_refusal(store, case):
    assert_job(job_of(case), store)


def test_each_pair_of_choices_gives_rows_in_some_case_or_is_always_refused():
    jobs = list(map(job_of, CASES))
    running = set().union(*(pairs_in(job.case) for job in jobs if gives_rows(job)))
    refused = set().union(*(pairs_in(job.case) for job in jobs if job.refusal))
    assert PAIRS - running == REFUSED_PAIRS <= refused


@pytest.mark.parametrize("change", [{"seed": 1}, {"epochs": 4}, {"drop_remainder": True}])
def test_a_loader_that_strays_from_the_model_is_caught(store, change):
    job = Job(SHUFFLED)
    job.options |= change
    with pytest.raises(AssertionError):
        assert_job(job, store)


def test_a_refusal_that_is_missing_or_another_or_not_predicted_is_caught(store):
    job = Job(SHUFFLED)
    job.refusal = "no such error"
    with pytest.raises(AssertionError, match="was not refused"):
        assert_job(job, store)
    job.options["remainder"] = "pads"
    with pytest.raises(AssertionError, match="no such error"):
        assert_job(job, store)
    job.refusal = None
    with pytest.raises(ValueError, match="remainder must be"):
        assert_job(job, store)
