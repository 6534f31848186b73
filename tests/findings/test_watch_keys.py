"""`watch` in a terminal, where keys can come before the question that they would answer."""

from support.screen import Screen


def test_an_answer_that_is_held_down_answers_one_question(user):
    policy = user.home / "policy.yaml"
    policy.write_text('rules: |\n  rule careful: ask unlink file "*.db" because "is it wanted?"\n')
    user.write({"first.db": "", "second.db": ""})
    command = ["run", "--policy", policy, "--", "sh", "-c", "rm first.db; rm second.db"]
    with Screen(user) as screen, user.start(*command) as run:
        screen.type("firsthand watch\n")
        screen.expect(r"first\.db\s+allow\?")
        screen.type("y\n")
        screen.expect(r"  unlink \S*second\.db")
        screen.type("y\ny\ny")
        screen.expect(r"allow\?")
        screen.type("n\n")
        screen.expect("refused")
        run.wait()
    assert [path.name for path in user.workspace.iterdir()] == ["second.db"]
