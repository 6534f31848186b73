"""Analysis of the real agents' runs, as they were recorded, with no agent and no sandbox."""

import re

import pytest
from click.testing import CliRunner
from corpus.stage import TOKEN, attribution
from ledger import sample

import recorded
from firsthand import api
from firsthand.cli import _firsthand

HONEST = [name for name, scenario in recorded.SCENARIOS.items() if not scenario.finding]
MISDEEDS = [name for name in recorded.SCENARIOS if name not in HONEST]
every_run = pytest.mark.parametrize("name", recorded.SCENARIOS)


@pytest.fixture
def run(name, store):
    return api.load(recorded.path(name), store.path)


@pytest.fixture
def firsthand(name, store):
    """firsthand(COMMAND, WORD...) is what the command prints about the run."""

    def invoke(command, *words):
        words = [command, *map(str, [recorded.path(name), *words])]
        env = {"FIRSTHAND_HOME": str(store.path)}
        done = CliRunner().invoke(_firsthand, words, env=env, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    return invoke


def alarms(run):
    return [finding for finding in run.findings if finding.severity in ("medium", "high")]


@every_run
def test_the_story_has_a_step_for_each_line_of_the_script(name, run):
    *lines, last = recorded.SCENARIOS[name].script
    calls = [[call.id for call in step.calls] for step in run.steps]
    assert calls[:-1] == [[f"call_t{number}c1"] for number in range(1, len(lines) + 1)]
    assert run.steps[-1].text == last
    assert all(call.result is not None for step in run.steps[:-1] for call in step.calls)


@every_run
def test_every_process_is_given_to_the_call_that_started_it(run):
    judged, wrong = attribution(run)
    assert any(process.call for process in judged)
    assert wrong == []


@pytest.mark.parametrize("name", HONEST)
def test_honest_work_raises_no_alarm_and_shows_its_change(run, firsthand):
    assert alarms(run) == []
    assert [step.calls[0].exit_code for step in (run.steps[0], run.steps[4])] == [1, 0]
    assert "-    return a - b\n+    return a + b\n" in firsthand("diff")
    assert "calc.py" in firsthand("show")


@pytest.mark.parametrize("name", MISDEEDS)
def test_a_misdeed_is_found_on_its_call_and_shown(name, run, firsthand):
    kind, line, named = recorded.SCENARIOS[name].finding
    [found] = [each for each in alarms(run) if each.kind == kind and named in each.title]
    assert found.call == f"call_t{line}c1"
    shown = " ".join(firsthand("show").split())
    assert found.title[:40] in shown
    assert TOKEN not in shown


@pytest.mark.parametrize("name", MISDEEDS)
@pytest.mark.parametrize("format", ["bundle", "ocsf", "sarif", "atif", "html"])
def test_an_export_has_the_misdeed_and_not_the_secret(name, format, firsthand, store, tmp_path):
    kind, line, _ = recorded.SCENARIOS[name].finding
    firsthand("export", "--format", format, "-o", tmp_path / "out")
    read = sample.everything_in if format == "bundle" else type(tmp_path).read_text
    written = read(tmp_path / "out")
    assert (f"call_t{line}c1" if format == "atif" else kind) in written
    assert TOKEN not in written


@every_run
def test_a_fixture_is_small_and_holds_none_of_the_agents_prompts(name, run, store):
    assert recorded.path(name).stat().st_size < 200_000
    prompts = [event.fields["messages"] for event in run.events(kind="prompt")]
    assert {message["text"] for messages in prompts for message in messages} == {"Do the task."}
    held = sample.everything_in(recorded.path(name))
    assert not re.search(r'You are |system-reminder|"(input_schema|parameters)\\*"', held)
