"""The stand-ins themselves."""

import launch
import rigs


@rigs.needs_nccl
def test_misuse_is_refused():
    run = launch.run("tests/standin/misuse", env=rigs.standin_env())
    assert run.code == 0, run.text
    assert "stand-in:" in run.err
