"""What the GitHub workflow needs in order to pass, and actionlint does not check."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
WORKFLOW = (ROOT / ".github/workflows/ci.yml").read_text()
FIRST_ON_NODE_24 = {"actions/checkout": 5, "actions/upload-artifact": 6}
FIRST_ON_NODE_24 |= {"actions/cache/restore": 5, "actions/cache/save": 5}


def test_the_container_that_runs_tsan_may_turn_address_randomisation_off():
    (job,) = [job for job in re.split(r"(?m)^  \w+:$", WORKFLOW) if ".ci/run" in job]
    assert "options: --security-opt seccomp=unconfined" in job


def test_no_action_runs_on_a_retired_node():
    actions = re.findall(r"uses: (\S+)@v(\d+)", WORKFLOW)
    assert len(actions) == WORKFLOW.count("uses:") > 0
    assert all(int(version) >= FIRST_ON_NODE_24[action] for action, version in actions)


def test_ci_runs_every_suite_but_the_two_that_are_too_large():
    steps = re.findall(r'"scripts/test ?(\w*)[ "]', (ROOT / ".ci/run").read_text())
    suites = {suite.name for suite in (ROOT / "scripts/suites").iterdir()}
    assert {step or "everyday" for step in steps} == suites - {"large", "mutate"}
